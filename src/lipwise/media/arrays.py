"""Recordings that are already arrays: the `.npz` files of the usual LRW preparation."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from lipwise.errors import AbsentStreamError, MediaError
from lipwise.frames import CROP

MAX_BYTES = 1 << 30  # unpacked

_BT_601 = np.array([0.299, 0.587, 0.114], np.float32)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, KeyError, MemoryError)


def is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def stored_crops(path: Path) -> np.ndarray:
    """(time, CROP, CROP) uint8."""
    data = _data(path)
    if data.ndim == 1:
        raise AbsentStreamError(f"{path}: has no picture; lipreading needs mouth crops")
    if data.dtype != np.uint8 or data.shape[1:] not in ((CROP, CROP), (CROP, CROP, 3)):
        raise MediaError(
            f"{path}: holds {data.dtype} of shape {data.shape}; save uint8 (time, {CROP}, {CROP})"
        )
    return data if data.ndim == 3 else (data @ _BT_601 + 0.5).astype(np.uint8)


def stored_sound(path: Path) -> np.ndarray:
    """float32 samples, which are taken to be at 16 kHz."""
    data = _data(path)
    if data.ndim != 1:
        raise AbsentStreamError(f"{path}: has no sound; reading the voice needs a waveform")
    scale = np.iinfo(data.dtype).max if data.dtype.kind == "i" else 1
    return np.nan_to_num(data / scale, posinf=0, neginf=0).astype(np.float32)


def holds_crops(path: Path) -> bool:
    return _data(path).ndim > 1


def _data(path: Path) -> np.ndarray:
    try:
        with zipfile.ZipFile(path) as archive:
            if archive.getinfo("data.npy").file_size > MAX_BYTES:
                raise MediaError(f"{path}: unpacks to over {MAX_BYTES >> 30} GB; cut it into parts")
            with archive.open("data.npy") as member:
                data = np.lib.format.read_array(member, allow_pickle=False)
    except OSError as error:
        raise MediaError(f"{path}: cannot be opened ({error.strerror}); check the path") from error
    except _DAMAGE as error:
        raise MediaError(f"{path}: is damaged or has no array named data; save it again") from error
    if not data.size or not data.ndim or data.dtype.kind not in "fiu":
        raise MediaError(f"{path}: its data holds no frames or samples; save it again")
    return data
