"""A page of clips to listen to, in groups. It is opened as a file, and needs no server."""

import base64
import hashlib
import json
import math
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from lipwise.annotations.ledger import Ledger, write_listed
from lipwise.corpora.findings import BEST
from lipwise.corpora.record import spelt
from lipwise.errors import MediaError
from lipwise.media.container import has_picture, has_sound
from lipwise.media.playable import plays_exactly, write_copy
from lipwise.runtime import usable_cores
from lipwise.storage import check_writable
from lipwise.tables import CONVERTED, path_text

PAGE = "index.html"
COPIES = ".playable"  # hidden, or the copies would be taken for recordings where DATA holds them

_COPY = re.compile(r"[0-9a-f]{24}\.(?:flac|mp4)")


@dataclass(frozen=True)
class Clip:
    path: Path
    start: float
    end: float
    score: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Group:
    title: str
    clips: Sequence[Clip]  # the best first
    note: str = ""
    examples: Sequence[Clip] = ()  # shown apart, such as the spoken query


def check_page(folder: Path) -> None:
    """Fail now, not after the work, if `write_page` would."""
    check_writable(folder / PAGE)
    Ledger(folder).check(folder / PAGE)


def write_page(
    folder: Path, title: str, groups: Sequence[Group], *, lips: bool = False, namable: bool = False
) -> Path:
    """Write `PAGE`, and playable copies of those recordings that need one.

    `lips` shows the video. With `namable`, groups can be named and saved as a manifest.
    """
    folder = Path(os.path.abspath(folder))
    check_page(folder)
    paths = dict.fromkeys(clip.path for g in groups for clip in (*g.examples, *g.clips))
    numbers = {path: number for number, path in enumerate(paths)}
    recordings = [Path(os.path.abspath(path)) for path in paths]
    with ThreadPoolExecutor(usable_cores()) as pool:
        played = list(pool.map(partial(_playable, folder / COPIES, lips), recordings))

    def rows(clips: Sequence[Clip]) -> list[tuple[object, ...]]:
        return [
            (numbers[c.path], _number(c.start), _number(c.end), _number(c.score), c.note)
            for c in clips
        ]

    listed = [
        {"title": g.title, "note": g.note, "examples": rows(g.examples), "clips": rows(g.clips)}
        for g in groups
    ]
    content = {
        # Names belong to these very groups, so a page of other groups never shows them.
        "key": _digest(json.dumps([list(map(str, recordings)), listed])).hex()[:16],
        "namable": namable,
        "best": BEST,
        "converted": CONVERTED.pattern,
        "recordings": [
            {"path": path_text(path), "name": name, "urls": _urls(file, folder), "video": video}
            for path, name, (file, video) in zip(
                recordings, _names(recordings), played, strict=True
            )
        ],
        "groups": listed,
    }
    write_listed({folder / PAGE: _html(title, content).encode()})
    _remove_copies(folder / COPIES, {file for file, _ in played})
    return folder / PAGE


def _number(value: float | None) -> float | None:
    return round(float(value), 3) if value is not None and math.isfinite(value) else None


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="backslashreplace")).digest()


def _playable(copies: Path, lips: bool, path: Path) -> tuple[Path, bool]:
    """The file to play, and whether to show its picture. The page tells of one that fails."""
    try:
        video = (lips or not has_sound(path)) and has_picture(path)
        if plays_exactly(path):
            return path, video
        status = path.stat()
        name = _digest(f"{path} {status.st_size} {status.st_mtime_ns}").hex()[:24]
        copy = copies / f"{name}.{'mp4' if video else 'flac'}"
        if not copy.exists():
            write_copy(path, copy)
    except MediaError:
        return path, lips
    return copy, video


def _remove_copies(copies: Path, wanted: set[Path]) -> None:
    with suppress(OSError):
        for file in set(copies.iterdir()) - wanted:
            if _COPY.fullmatch(file.name):
                file.unlink()


def _urls(file: Path, folder: Path) -> list[str]:
    """One serves if the page moves with the recordings, and the other if it moves alone."""
    with suppress(ValueError):  # on another drive
        relative = Path(os.path.relpath(file, folder)).as_posix()
        return [quote(os.fsencode(relative)), file.as_uri()]
    return [file.as_uri()]


def _names(paths: Sequence[Path]) -> list[str]:
    """With as few of their folders as tell them apart."""
    depth, count = 1, len(set(paths))
    while len({path.parts[-depth:] for path in paths}) < count:
        depth += 1
    return [spelt("/".join(path.parts[-depth:])) for path in paths]


def _html(title: str, content: object) -> str:
    def source(name: str) -> str:
        return (files("lipwise.reports") / "page" / name).read_text(encoding="utf-8")

    def allowed(text: str) -> str:
        return f"'sha256-{base64.b64encode(_digest(text)).decode()}'"

    style, script = (
        source("style.css"),
        "".join(map(source, ("player.js", "names.js", "groups.js"))),
    )
    return Template(source("page.html")).substitute(
        policy=f"default-src 'none'; media-src 'self' file:; base-uri 'none'; form-action 'none'; "
        f"style-src {allowed(style)}; script-src {allowed(script)}",
        title=escape(spelt(title)),
        style=style,
        script=script,
        content=json.dumps(content, separators=(",", ":")).replace("<", "\\u003c"),
    )
