"""Results as lines of text, or of JSON."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lipwise.results import (
    Cropping,
    Extraction,
    Figure,
    Progress,
    Reading,
)

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_OPTIONAL = ("error", "alternatives", "doubtful", "phones")  # keys of JSON


def plain(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)


def complain(message: str) -> None:
    print(f"lipwise: {plain(message)}", file=sys.stderr, flush=True)


def notice(update: Progress) -> None:
    """A listener that shows notices alone, since a bar would tangle with the results."""
    if update.notice:
        print(plain(update.note), file=sys.stderr, flush=True)


def say(line: str = "") -> None:
    print(plain(line).rstrip(), flush=True)


def say_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, default=str), flush=True)


def failures(errors: Sequence[tuple[Path, str]], keys: Sequence[str], *, as_json: bool) -> None:
    """Give each its line, in JSON with nothing under the usual `keys`, and fail if there is one."""
    for path, error in errors:
        complain(error)
        if as_json:
            say_json({"path": path, **dict.fromkeys(keys), "error": error})
    if errors:
        sys.exit(1)


def _without_blanks(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value or name not in _OPTIONAL}


def say_outcome(outcome: Reading | Cropping | Extraction, as_json: bool) -> bool:
    """Print its error and its JSON; return whether its text is still to be printed."""
    if outcome.error:
        complain(outcome.error)
    if as_json:
        say_json(asdict(outcome, dict_factory=_without_blanks))
    return not (as_json or outcome.error)


def short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def table(header: list[str], rows: list[list[str]], sides: str) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        cells = zip(row, sides, widths, strict=True)
        say("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells))


def figures(found: Sequence[Figure], *, as_json: bool) -> None:
    """With `as_json` the table goes to standard error, since standard output is for objects."""
    rows = [[each.name, f"{each.value:.1%}", each.convention] for each in found]
    if rows:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            table(["score", "value", "convention"], rows, "<><")
