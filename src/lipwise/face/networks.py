"""Google's face networks, which the build hook puts in `weights/`."""

from functools import cache
from pathlib import Path

from lipwise.errors import LipwiseError
from lipwise.runtime import Graph


@cache
def network(name: str) -> Graph:
    path = Path(__file__).with_name("weights") / f"{name}.onnx"
    if not path.exists():
        raise LipwiseError(
            f"{path}: the face weights are missing; in the lipwise folder, run: pip install ."
        )
    return Graph(path.read_bytes())
