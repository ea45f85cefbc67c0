"""Writing files so that a failure, or a kill, never leaves half of one.

What is unfinished has a name that ends in `PARTIAL`, and its writer holds a lock on it. The system
drops the lock however the writer ends, so a later run can tell litter from another's work.
"""

import hashlib
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from lipwise.errors import StorageError, UsageError

PARTIAL = ".partial"
_UNFINISHED = re.compile(rf"(\.|lipwise-)[0-9a-f]{{16}}\{PARTIAL}")

if sys.platform != "win32":
    import fcntl


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report the operating system's refusals as a `StorageError` about `path`."""
    try:
        yield
    except OSError as error:
        barred = isinstance(error, PermissionError)
        raise StorageError(
            f"{path}: cannot be written ({error.strerror or error}); "
            f"{'check its permissions' if barred else 'free some space'} or choose another place"
        ) from error


@contextmanager
def replacing(
    path: Path, *, durable: bool = True, mode: int | None = None, named: bool = False
) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only if the block ends without an error.

    `durable` also makes it survive a power cut, which a cache does not need. Without a `mode` it
    gets the permissions of the file that it replaces. If the user `named` this very file, it is
    written through a link, and not at all if it is read-only.
    """
    with writing(path):
        target = _target(path, named)
        target.parent.mkdir(parents=True, exist_ok=True)
        with _unfinished(target.parent, ".", lambda new: new.touch(mode or 0o666)) as partial:
            with partial.open("r+b") as file:
                if mode is None:
                    _inherit(partial, target)
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(target)
    if durable:
        with suppress(OSError), _opened(target.parent) as folder:  # not every system can
            os.fsync(folder)


def check_writable(path: Path) -> None:
    """Fail now, not after a long run, if a file cannot be written at `path`."""
    with writing(path):
        folder = _target(path, named=True).parent
        folder.mkdir(parents=True, exist_ok=True)
        with _unfinished(folder, ".", Path.touch):
            pass


def check_not_read(out: Path, *inputs: str | os.PathLike[str] | None) -> None:
    for source in filter(None, inputs):
        with suppress(OSError):
            if out.samefile(source):
                raise UsageError(f"{out}: is also read, and would be lost; give another --out")


@contextmanager
def scratch() -> Iterator[Path]:
    """A private folder for the block. If the process is killed, a later one deletes it."""
    with ExitStack() as stack:
        with writing(Path(os.environ.get("TMPDIR") or "the folder for temporary files")):
            home = Path(tempfile.gettempdir())
            folder = stack.enter_context(_unfinished(home, "lipwise-", lambda f: f.mkdir(0o700)))
        yield folder


@contextmanager
def alone_with(path: Path, waiting: Callable[[], None] = lambda: None) -> Iterator[None]:
    """One block at a time, in any process, may change this file or folder."""
    from filelock import FileLock, Timeout  # reading starts sooner without it

    with writing(path):
        real = Path(os.path.realpath(path))
        home, name = (real, "") if real.is_dir() else (real.parent, real.name.casefold())
        home.mkdir(parents=True, exist_ok=True)
        # An index's lock stays, under the name that earlier releases look for.
        own = f".{hashlib.sha256(os.fsencode(name)).hexdigest()[:16]}{PARTIAL}" if name else ".lock"
        lock = FileLock(home / own)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            waiting()
            held = lock.acquire()
    with held:
        try:
            yield
        finally:
            if name:
                _remove(home / own)  # whoever waits for it sees that, and locks a new one


def _target(path: Path, named: bool) -> Path:
    if path.is_dir():
        raise StorageError(f"{path}: is a folder; name a file inside it")
    if path.exists() and not path.is_file():
        raise StorageError(f"{path}: is a pipe or a device; name an ordinary file")
    if named and path.exists() and not os.access(path, os.W_OK):
        raise StorageError(f"{path}: is read-only; make it writable or choose another name")
    return Path(os.path.realpath(path)) if named else path


def _inherit(new: Path, old: Path) -> None:
    with suppress(OSError):
        if stat.S_ISREG((status := old.lstat()).st_mode):
            new.chmod(status.st_mode & 0o777)
            if sys.platform != "win32":
                os.chown(new, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)


@contextmanager
def _unfinished(folder: Path, prefix: str, make: Callable[[Path], None]) -> Iterator[Path]:
    """A new file or folder, which is deleted after the block unless it was renamed."""
    _sweep(folder)
    while True:
        path = folder / f"{prefix}{secrets.token_hex(8)}{PARTIAL}"
        with ExitStack() as stack:
            stack.callback(_remove, path)
            make(path)
            with suppress(OSError):  # where nothing can be locked, nothing is swept
                stack.enter_context(_locked(path, wait=True))
            if path.exists():  # or another run swept it away just before the lock
                yield path
                return


@lru_cache(1024)  # once for a folder, however many files are written there
def _sweep(folder: Path) -> None:
    with suppress(OSError):
        for name in filter(_UNFINISHED.fullmatch, os.listdir(folder)):  # noqa: PTH208  (quicker)
            with suppress(OSError), _locked(folder / name, wait=False):
                _remove(folder / name)


@contextmanager
def _locked(path: Path, *, wait: bool) -> Iterator[None]:
    """Unlike filelock, this neither makes nor empties the file, and takes a folder too."""
    if sys.platform == "win32":
        raise OSError("there is no flock")
    # Over NFS, only a file that is open for writing can be locked.
    access = os.O_RDONLY if path.is_dir() else os.O_RDWR
    with _opened(path, access | os.O_NOFOLLOW | os.O_NONBLOCK) as handle:
        fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        if not os.path.samestat(os.fstat(handle), path.lstat()):
            raise OSError("another has taken its name")
        yield


@contextmanager
def _opened(path: Path, flags: int = os.O_RDONLY) -> Iterator[int]:
    handle = os.open(path, flags)
    try:
        yield handle
    finally:
        os.close(handle)


def _remove(path: Path) -> None:
    if os.path.isdir(path):
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()
