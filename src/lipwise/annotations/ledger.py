"""Which files in a folder are still just as lipwise wrote them.

A mark inside a file could not tell: SubRip and CSV have no place for one, and it would outlive a
user's corrections. So a hidden file beside them lists the hash of everything written there.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from lipwise.errors import DataError, UsageError
from lipwise.storage import alone_with, replacing
from lipwise.textfiles import contents, text_of

NAME = ".lipwise-written"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        try:
            self._hashes = set(text_of(self._path).split())
        except DataError:
            self._hashes = set()

    def __contains__(self, file: Path) -> bool:
        try:
            return bool(self._hashes) and _hash(contents(file)) in self._hashes
        except DataError:
            return False

    def check(self, file: Path, way_out: str = "move it away, or give another --out") -> None:
        """Refuse to let a user's work be replaced."""
        if os.path.exists(file) and file not in self:
            raise UsageError(
                f"{file}: exists, and lipwise did not write it as it is now; {way_out}"
            )

    def add(self, written: Iterable[bytes]) -> None:
        self._hashes.update(map(_hash, written))
        with replacing(self._path, durable=False) as file:
            file.write("\n".join(sorted(self._hashes)).encode())


def write_listed(files: Mapping[Path, bytes], *, durable: bool = True) -> None:
    """Each is listed before it is written, so that a kill leaves no file unaccounted for."""
    folders = defaultdict(list)
    for path, content in files.items():
        folders[path.parent].append(content)
    for folder, written in folders.items():
        with alone_with(folder / NAME):
            Ledger(folder).add(written)
    for path, content in files.items():
        with replacing(path, durable=durable) as file:
            file.write(content)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
