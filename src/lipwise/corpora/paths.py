"""Finding a file by the name that a table has for it, which often comes from another machine."""

import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from lipwise.textfiles import caseless, composed

_FILE_URL = re.compile(r"file://(?:localhost)?(?:/(?=[a-z]:)|(?=/))", re.I)
_ABSOLUTE = re.compile(r"/|[a-z]:/", re.I)
_DEEPEST = 64  # folders in a path that is searched for


def located(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """The file that each name means in a table in `folder`; if none, the likeliest place for it.

    All are needed at once, so that no guess gives one row the file of another.
    """
    meant = {name: _meant(folder, name) for name in set(names)}
    homes = _former_homes(folder, meant.values())
    spellings = Counter(map(caseless, set(map(composed, meant.values()))))

    def find(path: str) -> Path:
        twin = spellings[caseless(path)] > 1  # E.wav and e.wav are two, though one may be missing
        moved = (path.removeprefix(home) for home in homes if path.startswith(home))
        for place in (folder / each for each in (path, *moved)):
            found = on_disk(place)
            if found and not (twin and composed(str(found)) != composed(str(place))):
                return found
        return folder / path

    return {name: find(path) for name, path in meant.items()}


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


def _meant(folder: Path, name: str) -> str:
    if url := _FILE_URL.match(name):
        name = unquote(name[url.end() :].replace("%00", "%2500"), errors="surrogateescape")
    plain = name.strip('"').replace("\\", "/")  # Explorer's "Copy as path" adds the quotes
    return name if plain != name and on_disk(folder / name) else plain


def _former_homes(folder: Path, paths: Iterable[str]) -> list[str]:
    """Where the table's folder may have been: a place of its name that is gone.

    If the paths lead through several such, as s1/video and s2/video, none can be told for its own.
    """
    own = caseless(Path(os.path.abspath(folder)).name)
    lost = (path for path in paths if _ABSOLUTE.match(path) and not on_disk(Path(path)))
    homes = [
        {
            "/".join(parts[:at]) + "/"
            for at, part in enumerate(parts[:-1], 1)
            if caseless(part) == own
        }
        for parts in (path.split("/", _DEEPEST) for path in lost)
    ]
    homes = list(filter(None, homes)) or [set()]
    return sorted(home for home in set.intersection(*homes) if not on_disk(Path(home)))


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
