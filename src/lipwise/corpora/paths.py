"""Finding a file by the name that a table has for it, which often comes from another machine."""

import os
import re
import sys
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from lipwise.textfiles import caseless, composed

_FILE_URL = re.compile(r"file://(?:localhost)?(?:/(?=[a-z]:)|(?=/))", re.I)
_ABSOLUTE = re.compile(r"/|[a-z]:/", re.I)
_DEEPEST = 64  # folders in a path that is searched for


def locate(folder: Path, name: str) -> Path:
    """The file that `name` means in a table in `folder`; if none, the likeliest place for it."""
    if url := _FILE_URL.match(name):
        name = unquote(name[url.end() :].replace("%00", "%2500"), errors="surrogateescape")
    plain = name.strip('"').replace("\\", "/")  # Explorer's "Copy as path" adds the quotes
    if found := on_disk(folder / name):
        return found
    others = [plain] * (plain != name) + _moved(folder, plain)
    return next(filter(None, (on_disk(folder / each) for each in others)), folder / plain)


def on_disk(path: Path) -> Path | None:
    """As the disk spells it. Windows ignores letter case, and a Mac Unicode form as well."""
    there = os.path.lexists(path)
    if there and (sys.platform != "darwin" or str(path).isascii()):
        return path
    if not path.name or len(path.parts) > _DEEPEST or not (folder := on_disk(path.parent)):
        return path if there else None
    alike = _alike(folder, path.name)
    same = [name for name in alike if composed(name) == composed(path.name)] or alike
    if len(same) == 1:
        return folder / same[0]
    return folder / path.name if os.path.lexists(folder / path.name) else None


def _moved(folder: Path, name: str) -> list[str]:
    """The rest of an absolute path, after each folder in it that has the name of the table's."""
    if not _ABSOLUTE.match(name):
        return []
    parts, own = name.split("/", _DEEPEST), caseless(Path(os.path.abspath(folder)).name)
    return ["/".join(parts[at:]) for at, part in enumerate(parts[:-1], 1) if caseless(part) == own]


def _alike(folder: Path, name: str) -> list[str]:
    try:
        return _listing(os.path.abspath(folder), folder.stat().st_mtime_ns).get(caseless(name), [])
    except OSError:
        return []


@lru_cache(1024)
def _listing(folder: str, _changed: int) -> dict[str, list[str]]:
    names = defaultdict(list)
    for path in Path(folder).iterdir():
        names[caseless(path.name)].append(path.name)
    return names
