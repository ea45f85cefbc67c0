"""What several verbs settle in the same way: the stream to use, and where results go."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from lipwise import modelfile
from lipwise.corpora import Record
from lipwise.corpora.outputs import INDEXED, outputs_in
from lipwise.errors import LipwiseError, MediaError, ModelError, UsageError
from lipwise.media.container import has_picture, has_sound
from lipwise.storage import check_not_read, check_writable

Place = str | os.PathLike[str]

_LOOKED_AT = 15  # recordings, spread through DATA


def default_use(found: Sequence[Record]) -> str:
    """Lips where the data is video, else voice."""
    return "lips" if _mostly(found, has_picture) else "voice"


def voice_or_lips(found: Sequence[Record]) -> str:
    """The voice where there is one."""
    return "voice" if _mostly(found, has_sound) else "lips"


def _mostly(found: Sequence[Record], has: Callable[[Path], bool]) -> bool:
    """A stray file of the other kind does not decide."""
    paths, votes = list(dict.fromkeys(r.path for r in found if not r.fault)), []
    for path in paths[:: len(paths) // _LOOKED_AT + 1]:
        with suppress(MediaError):
            votes += [has(path)] if os.path.isdir(path) or os.path.isfile(path) else []
    return 2 * sum(votes) >= len(votes)


def has_pytorch() -> bool:
    return bool(find_spec("torch") and find_spec("onnx"))


def require_pytorch() -> None:
    if not has_pytorch():
        raise LipwiseError(
            'training a network needs PyTorch; in the lipwise folder, run: pip install ".[train]"'
        )


def check_model_target(out: Path, *inputs: Place | None) -> None:
    """`inputs` are the other files that the job reads."""
    check_not_read(out, *inputs)
    if INDEXED in outputs_in(out.parent):
        raise UsageError(f"{out}: is inside an index; choose another place for the model")
    check_writable(out)
    if out.suffix != ".lipwise" and out.exists() and not modelfile.is_model(out):
        raise UsageError(f"{out}: exists and is not a model; choose another name for the model")


def check_features_target(out: Path) -> None:
    """Features take the place of features alone, never of a model that knows words."""
    if INDEXED in outputs_in(out.parent):
        raise UsageError(f"{out}: is inside an index; choose another place for the features")
    check_writable(out)
    if out.exists() and out.stat().st_size:
        with suppress(ModelError):
            if modelfile.load(out).description.get("kind") == "features":
                return
        raise UsageError(f"{out}: exists and holds no features; choose another name for them")


def output_names(found: list[Record], out: Path) -> dict[Record, Path]:
    """Where each record's files go, less their suffixes; no two share a name."""
    if not found:
        return {}
    root = Path(os.path.commonpath([record.path.parent for record in found]))
    names, used = {}, Counter[str]()
    for record in found:
        stem = record.path.name if os.path.isdir(record.path) else record.path.stem
        if record.has_span:
            stem += f"_{record.start or 0:g}-" + (
                "end" if record.end is None else f"{record.end:g}"
            )
        name = out / record.path.parent.relative_to(root) / stem
        used[str(name).casefold()] += 1
        if (count := used[str(name).casefold()]) > 1:
            name = name.with_name(f"{stem}~{count}")
        names[record] = name
    return names
