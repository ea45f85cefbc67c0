"""The `.lipwise` file: one zip of a JSON description, ONNX graphs and plain arrays. No pickle."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from lipwise.errors import ModelError, UsageError
from lipwise.storage import replacing

FORMAT = 1
MAX_BYTES = 4 << 30  # unpacked
MAX_DESCRIPTION_BYTES = 64 << 20
MAX_GROWTH = 50  # times its own size; lipwise does not pack, and zip tools gain far less

_DESCRIPTION = "model.json"
_SMALL = 16 << 20  # bytes that any file may unpack to
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError),
    *(SyntaxError, TokenError),  # in an array's header
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError),
    UsageError,  # of a library call that was given the file's content
)


@dataclass(frozen=True)
class ModelFile:
    description: dict[str, Any]
    graphs: dict[str, bytes] = field(default_factory=dict)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    weights: dict[str, np.ndarray] = field(default_factory=dict)  # needed only to train further


def save(content: ModelFile, path: Path) -> None:
    """Write the file whole or not at all. Equal content gives equal bytes."""
    description = json.dumps({**content.description, "format": FORMAT}, indent=1)
    with replacing(path, named=True) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), description)
        for name, graph in content.graphs.items():
            archive.writestr(zipfile.ZipInfo(f"graphs/{name}.onnx"), graph)
        for folder, arrays in (("arrays", content.arrays), ("weights", content.weights)):
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{folder}/{name}.npy"), "w") as member:
                    np.save(member, array, allow_pickle=False)


def load(path: Path, *, weights: bool = False) -> ModelFile:
    try:
        if path.exists() and not (path.is_file() or path.is_dir()):  # a pipe would never answer
            raise OSError(0, "not an ordinary file")
        file = path.open("rb")
    except OSError as error:
        raise ModelError(
            f"{path}: cannot be opened ({error.strerror}); name a file that lipwise made"
        ) from error
    with file, interpreting(path), zipfile.ZipFile(file) as archive:
        listed = {member.filename: member for member in archive.infolist()}
        room = min(max(MAX_GROWTH * os.fstat(file.fileno()).st_size, _SMALL), MAX_BYTES)
        unpacked = sum(member.file_size for member in listed.values())
        if unpacked > room or listed[_DESCRIPTION].file_size > MAX_DESCRIPTION_BYTES:
            raise ModelError(f"{path}: unpacks to more than a model may; get a fresh copy")
        if any(member.compress_type not in _METHODS for member in listed.values()):
            raise ValueError("it is packed in a way whose output cannot be bounded")
        description = json.loads(_bytes(archive, listed[_DESCRIPTION]))
        if description["format"] > FORMAT:
            raise ModelError(
                f"{path}: has format {description['format']}, from a newer lipwise than this one "
                f"(format {FORMAT}); upgrade lipwise"
            )

        def members(folder: str, read: Callable[..., Any]) -> dict[str, Any]:
            own = (m for name, m in listed.items() if name.startswith(folder) and m.file_size)
            return {Path(member.filename).stem: read(archive, member) for member in own}

        graphs, arrays = members("graphs/", _bytes), members("arrays/", _array)
        return ModelFile(
            description, graphs, arrays, members("weights/", _array) if weights else {}
        )


def _bytes(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size)  # with no size, all is unpacked before it is cut


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    """Its header must claim just the numbers that follow, before room is made for them."""
    with archive.open(member) as file:
        if np.lib.format.read_magic(file) != (1, 0):
            raise ValueError("only a table of records needs a later header")
        shape, _, kind = np.lib.format.read_array_header_1_0(file)
        claimed = math.prod(shape) * kind.itemsize
        if kind.kind not in "biuf" or claimed != member.file_size - file.tell():
            raise ValueError("an array is not what its header says")
        if math.prod(filter(None, shape)) > max(claimed, _SMALL):
            raise ValueError("an empty array has a huge side")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)


@contextmanager
def interpreting(path: Path, but: type[Exception] | tuple[()] = ()) -> Iterator[None]:
    """Turn whatever goes wrong while making sense of a model file into one `ModelError`."""
    try:
        yield
    except but:
        raise
    except MemoryError as error:
        raise ModelError(
            f"{path}: needs more memory than there is; close other programs, or get a fresh copy"
        ) from error
    except _DAMAGE as error:
        raise ModelError(
            f"{path}: is damaged or not a lipwise model; get a fresh copy or make it again"
        ) from error


def is_model(path: Path) -> bool:
    """Whether the file is a model of any format version, going by its contents list."""
    if not os.path.isfile(path):
        return False
    try:
        with zipfile.ZipFile(path) as archive:
            return _DESCRIPTION in archive.namelist()
    except _DAMAGE:
        return False
