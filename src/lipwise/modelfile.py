"""The `.lipwise` file: one zip of a JSON description, ONNX graphs and plain arrays. No pickle."""

import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lipwise.errors import ModelError, UsageError
from lipwise.storage import replacing

FORMAT = 1
MAX_BYTES = 4 << 30  # unpacked
MAX_DESCRIPTION_BYTES = 64 << 20

_DESCRIPTION = "model.json"
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, MemoryError),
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
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DESCRIPTION), description)
        for name, graph in content.graphs.items():
            archive.writestr(zipfile.ZipInfo(f"graphs/{name}.onnx"), graph)
        for folder, arrays in (("arrays", content.arrays), ("weights", content.weights)):
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{folder}/{name}.npy"), "w") as member:
                    np.save(member, array, allow_pickle=False)


def load(path: Path, *, weights: bool = False) -> ModelFile:
    try:
        file = path.open("rb")
    except OSError as error:
        raise ModelError(
            f"{path}: cannot be opened ({error.strerror}); name a file that lipwise made"
        ) from error
    with file, interpreting(path), zipfile.ZipFile(file) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        if sum(sizes.values()) > MAX_BYTES or sizes[_DESCRIPTION] > MAX_DESCRIPTION_BYTES:
            raise ModelError(f"{path}: unpacks to more than a model may; get a fresh copy")
        description = json.loads(archive.read(_DESCRIPTION))
        if description["format"] > FORMAT:
            raise ModelError(
                f"{path}: has format {description['format']}, from a newer lipwise than this one "
                f"(format {FORMAT}); upgrade lipwise"
            )

        def members(folder: str) -> Iterator[tuple[str, bytes]]:
            names = (name for name in sizes if name.startswith(folder) and sizes[name])
            return ((Path(name).stem, archive.read(name)) for name in names)

        def arrays(folder: str) -> dict[str, np.ndarray]:
            read = np.lib.format.read_array
            return {k: read(io.BytesIO(data), allow_pickle=False) for k, data in members(folder)}

        graphs = dict(members("graphs/"))
        return ModelFile(
            description, graphs, arrays("arrays/"), arrays("weights/") if weights else {}
        )


@contextmanager
def interpreting(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong while making sense of a model file into one `ModelError`."""
    try:
        yield
    except _DAMAGE as error:
        raise ModelError(
            f"{path}: is damaged or not a lipwise model; get a fresh copy or make it again"
        ) from error


def is_model(path: Path) -> bool:
    """Whether the file is a model of any format version, going by its contents list."""
    try:
        with zipfile.ZipFile(path) as archive:
            return _DESCRIPTION in archive.namelist()
    except _DAMAGE:
        return False
