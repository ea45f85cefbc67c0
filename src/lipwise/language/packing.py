"""Lists of strings as plain arrays, for model files."""

import zlib
from collections.abc import Iterable

import numpy as np

MAX_BYTES = 256 << 20  # unpacked


def pack(strings: Iterable[str]) -> np.ndarray:
    text = "".join(f"{string}\0" for string in strings)
    return np.frombuffer(zlib.compress(text.encode(errors="surrogatepass")), np.uint8)


def unpack(array: np.ndarray) -> list[str]:
    """Raises ValueError if the array is damaged."""
    unpacker = zlib.decompressobj()
    try:
        content = unpacker.decompress(array.tobytes(), MAX_BYTES)
    except zlib.error as error:
        raise ValueError("the packed strings are damaged") from error
    if not unpacker.eof:
        raise ValueError("the packed strings are cut short or too long")
    return content.decode(errors="surrogatepass").split("\0")[:-1]
