"""What every reader of media refuses, and how it says so."""

from pathlib import Path

from lipwise.errors import MediaError

MAX_PIXELS = 8192 * 8192
MAX_SECONDS = 6 * 3600
SAMPLE_RATES = range(1000, 768_001)
# A gap in a file's timestamps may lead this far, and a second further for every so many bytes.
FREE_SECONDS, LEAST_BYTE_RATE = 600, 100


def check_ordinary(path: Path) -> None:
    """Raise `OSError` for a pipe or a device, which might never end."""
    if path.exists() and not path.is_file():
        raise OSError(0, "not an ordinary file")


def unreadable(path: Path, error: OSError) -> MediaError:
    """The error for a file that the operating system will not hand over."""
    return MediaError(f"{path}: cannot be opened ({error.strerror}); check the path and the file")


def too_long(path: Path) -> MediaError:
    return MediaError(f"{path}: runs past {MAX_SECONDS // 3600} hours; cut it into parts")


def too_large(path: Path, most: int = MAX_PIXELS) -> MediaError:
    return MediaError(f"{path}: has a picture of over {most // 10**6} million pixels; shrink it")
