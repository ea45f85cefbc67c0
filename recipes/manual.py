"""Write the command and Python references from the code: python -m recipes.manual"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any, get_args, get_type_hints

import typer.main

import lipwise
from lipwise import errors
from lipwise.cli.commands import app
from lipwise.jobs.reading.listener import Listener
from lipwise.language.ngram import Ngram
from lipwise.results import Progress, Serving, View

DOCS = Path(__file__).parents[1] / "docs"
GUIDES = {
    "page": ("serve",),
    "teaching": ("demo", "teach", "forget", "show"),
    "reading": ("read", "eval"),
    "training": ("train",),
    "sentences": ("align",),
    "language": ("lm", "pronounce"),
    "search": ("search", "index"),
    "discovery": ("discover",),
    "embeddings": ("embed", "same-different"),
    "keywords": ("spot", "match"),
    "data": ("crop",),
    "features": ("features",),
    "research": ("compare", "import"),
    "networks": ("models",),
}

_GENERATED = "<!-- Written by recipes/manual.py from the code. Change it there. -->"
_COMMANDS = """\
Every command takes `--help`, and `lipwise --version` prints the version. [DATA](data.md) is a
recording, a folder, a manifest or a corpus. With `--json`, results are one object a line, and
messages go to standard error. [Reading](reading.md#exit-status) has the exit statuses."""
_PYTHON = """\
The calls, `Model`, `Index`, `Reading`, `Word` and `LipwiseError` are in `lipwise` itself.
Keywords mean what the [command's options](commands.md) do. `data` is [DATA](data.md) or a list of
them, and times are in seconds. The library never prints: `progress` is a function that receives a
[`Progress`](#progress). [Features](features.md#from-python), [time warping](warping.md),
[network parts](networks.md#parts-of-your-own), [records](extending.md#a-corpus) and the
[drawn talker](teaching.md#the-demo) are described on their own pages."""
_INTERNAL = {"sentence_reader", "live_reader", "keyword_reader", "attend"}  # only jobs call these


def commands() -> dict[str, Any]:
    group: Any = typer.main.get_command(app)
    return dict(group.commands)


def pages() -> dict[Path, str]:
    parts = {"commands.md": _commands_page(), "python.md": _python_page()}
    return {DOCS / name: "\n\n".join(filter(None, each)) + "\n" for name, each in parts.items()}


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (header, *rows)]
    lines.insert(1, " | ".join(["---"] * len(header)))
    return "\n".join(f"| {line} |" for line in lines)


def _within(hint: Any) -> Iterator[type]:
    """Every class that a type names."""
    if isinstance(hint, type):
        yield hint
    for part in get_args(hint):
        yield from _within(part)


def _commands_page() -> Iterator[str]:
    found = commands()
    guides = {name: page for page, names in GUIDES.items() for name in names}
    yield from ("# Command reference", _GENERATED, _COMMANDS)
    yield " ".join(f"[`{name}`](#{name})" for name in sorted(found))
    for name, command in sorted(found.items()):
        hints = get_type_hints(inspect.unwrap(command.callback))
        yield f"## {name}"
        yield f"{command.help} See [the guide]({guides[name]}.md)."
        rows = (_parameter(each, hints[each.name]) for each in command.params)
        yield _table(["Argument", "Meaning", "Default"], rows)


def _parameter(parameter: Any, hint: Any) -> list[str]:
    choices = [each.value for kind in _within(hint) if issubclass(kind, Enum) for each in kind]
    form, default = parameter.metavar or "|".join(choices), parameter.default
    if parameter.param_type_name == "option":
        form = f"{', '.join([*parameter.opts, *parameter.secondary_opts])} {form}".strip()
    if isinstance(default, bool):
        default = "on" if default else None
    shown = "required" if parameter.required else "" if default is None else str(default)
    repeats = parameter.multiple and "repeat" not in parameter.help
    return [f"`{form}`", parameter.help + " May be repeated." * repeats, shown]


def _python_page() -> Iterator[str]:
    public = [getattr(lipwise, name) for name in lipwise.__all__]
    calls = [each for each in public if not isinstance(each, type)]
    classes = [lipwise.Model, Listener, lipwise.Index]
    yield from ("# Python reference", _GENERATED, _PYTHON, "## Calls")
    for call in calls:
        yield from (f"### {call.__name__}", _signature(call), _doc(call))
    yield "## Classes"
    for kind in classes:
        yield from (f"### {kind.__name__}", _doc(kind), _members(kind))
        calls += [each for each in _public(kind).values() if callable(each)]
    yield "## Results"
    returned = [inspect.signature(inspect.unwrap(call)).return_annotation for call in calls]
    for kind in _results([*returned, View, Progress, Serving]):
        yield from (f"### {kind.__name__}", f"In `{kind.__module__}`. {_doc(kind)}".strip())
        yield _fields(kind)
    yield from ("## Errors", "In `lipwise.errors`. Each is a `LipwiseError`.")
    kinds = [each for each in vars(errors).values() if isinstance(each, type)]
    yield _table(["Error", "When"], ([f"`{each.__name__}`", _doc(each)] for each in kinds))


def _node(thing: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]


def _doc(thing: Any) -> str:
    """As it is written, since a dataclass makes up a docstring where it has none."""
    return ast.get_docstring(_node(thing)) or ""


def _signature(function: Any) -> str:
    node = _node(function)
    node.args.args = [each for each in node.args.args if each.arg != "self"]
    for each in ast.walk(node.args):
        if isinstance(each, ast.arg):
            each.annotation = None
    return f"`{node.name}({ast.unparse(node.args)}) -> {_returned(function)}`"


def _returned(function: Any) -> str:
    return ast.unparse(_node(function).returns).strip("'")


def _public(kind: type) -> dict[str, Any]:
    return {n: v for n, v in vars(kind).items() if not n.startswith("_") and n not in _INTERNAL}


def _members(kind: type) -> str:
    lines = []
    for name, member in _public(kind).items():
        function = getattr(member, "fget", member)
        form = _signature(member) if callable(member) else f"`{name}: {_returned(function)}`"
        lines.append(f"- {form}  \n  {' '.join(_doc(function).split())}".rstrip())
    return "\n".join(lines)


def _results(hints: list[Any]) -> list[type]:
    """The dataclasses in these types, and in their fields. An n-gram's are its own affair."""
    found = {kind for hint in hints for kind in _within(hint) if is_dataclass(kind)}
    waiting = list(found)
    while waiting:
        inner = {kind for field in fields(waiting.pop()) for kind in _within(field.type)}
        inner = {kind for kind in inner - found if is_dataclass(kind) and kind is not Ngram}
        found |= inner
        waiting += inner
    return sorted(found, key=lambda kind: kind.__name__)


def _fields(kind: type) -> str:
    """Each field has the comments above and beside it."""
    rows, above = [], []
    for line in inspect.getsource(kind).splitlines():
        if line.startswith("    # "):
            above.append(line[6:])
        elif field := re.fullmatch(r"    (\w+): (.+?)(?: = .+?)?(?:  # (.+))?", line):
            rows.append([f"`{field[1]}`", f"`{field[2]}`", " ".join([*above, field[3] or ""])])
            above = []
    for name, member in _public(kind).items():
        if isinstance(member, property):
            rows.append([f"`{name}`", f"`{_returned(member.fget)}`", _doc(member.fget)])
    return _table(["Field", "Type", "Note"], ([cell.strip() for cell in row] for row in rows))


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
