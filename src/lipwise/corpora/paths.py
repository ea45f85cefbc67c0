"""Finding a file by the name that a table has for it, which often comes from another machine."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

_FILE_URL = re.compile(r"file://(?:localhost)?(?:/(?=[a-z]:)|(?=/))", re.I)
_ABSOLUTE = re.compile(r"/|[a-z]:/", re.I)


def locate(folder: Path, name: str) -> Path:
    """The file that `name` means in a table in `folder`; if none, the likeliest place for it."""
    if name.isascii() and os.path.lexists(path := folder / name):
        return path
    if url := _FILE_URL.match(name):
        name = unquote(name[url.end() :].replace("%00", "%2500"), errors="surrogateescape")
    plain = name.strip('"').replace("\\", "/")  # Explorer's "Copy as path" adds the quotes
    tried = (on_disk(folder / each) for each in (name, plain, *_moved(folder, plain)))
    return next(filter(None, tried), None) or folder / plain


def on_disk(path: Path) -> Path | None:
    """As the disk spells it. Windows ignores letter case, and a Mac Unicode form as well."""
    if str(path).isascii() and os.path.lexists(path):
        return path
    found = Path(path.anchor)
    for part in path.parts[bool(path.anchor) :]:
        there = os.path.lexists(found / part)
        if not (there and part.isascii()):
            alike = _alike(found, part)
            same = [name for name in alike if composed(name) == composed(part)] or alike
            if len(same) == 1:
                part = same[0]
            elif not there:
                return None
        found /= part
    return found


def composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _moved(folder: Path, name: str) -> list[str]:
    """The rest of an absolute path, after each folder in it that has the name of the table's."""
    parts = name.split("/") if _ABSOLUTE.match(name) else []
    own = _key(Path(os.path.abspath(folder)).name)
    return ["/".join(parts[at:]) for at, part in enumerate(parts[:64], 1) if _key(part) == own]


def _alike(folder: Path, name: str) -> list[str]:
    try:
        return _listing(os.path.abspath(folder), folder.stat().st_mtime_ns).get(_key(name), [])
    except OSError:
        return []


@lru_cache(1024)
def _listing(folder: str, _changed: int) -> dict[str, list[str]]:
    names = defaultdict(list)
    for path in Path(folder).iterdir():
        names[_key(path.name)].append(path.name)
    return names


def _key(name: str) -> str:
    return composed(name).casefold()
