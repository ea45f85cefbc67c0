"""Running a command with a fault, in a fork of one warm process, which takes milliseconds."""

import atexit
import errno
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import traceback
from itertools import count
from types import SimpleNamespace

_WARM = [
    "cli.commands",
    "jobs.teach",
    "jobs.exploring.index",
    "jobs.exploring.discover",
    "jobs.exploring.search",
    "jobs.crop",
]
_CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "open")
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([f"lipwise.{name}" for name in _WARM])


def start(root, arguments, fault=None, at=0):
    """Start `lipwise ARGUMENTS` in `root`, which also holds its cache and its temporary files.

    The faults "kill", "interrupt" and "refuse" come at change number `at` to a file in `root`.
    "tear" kills and "fill" fails a write that takes a file past `at` bytes. "cap" allows `at` more
    bytes of memory.
    """
    ours, theirs = _FORKS.Pipe()
    process = _FORKS.Process(target=_child, args=(str(root), arguments, fault, at, theirs))
    process.start()
    theirs.close()
    return process, ours


def finish(started, patience=120):
    process, pipe = started
    printed = b""
    while pipe.poll(patience) and (more := os.read(pipe.fileno(), 1 << 16)):
        printed += more
    process.join(5)
    process.kill()
    text = printed.decode(errors="replace")
    assert process.exitcode is not None, f"it hung after {text}"
    assert "Traceback" not in text, text
    return SimpleNamespace(code=process.exitcode, text=text)


def run(root, arguments, fault=None, at=0):
    return finish(start(root, arguments, fault, at))


def _child(root, arguments, fault, at, pipe):
    from lipwise.cli import main

    os.chdir(root)
    os.makedirs(temporary := f"{root}/tmp", exist_ok=True)  # noqa: PTH103
    os.environ.update(XDG_CACHE_HOME=f"{root}/cache", TMPDIR=temporary)
    tempfile.tempdir, sys.dont_write_bytecode = None, True
    for stream in (1, 2):
        os.dup2(pipe.fileno(), stream)
    sys.stdout, sys.stderr = (os.fdopen(stream, "w", 1, closefd=False) for stream in (1, 2))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if fault in ("tear", "fill"):
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fault == "tear" else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (at, at))
    elif fault == "cap":
        with open("/proc/self/statm") as sizes:  # noqa: PTH123
            most = int(sizes.read().split()[0]) * resource.getpagesize() + at
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    elif fault:
        sys.addaudithook(_hook(root, fault, at))
    sys.argv = ["lipwise", *arguments.split()]
    try:
        main()
    except Exception:
        traceback.print_exc()
        raise
    finally:
        atexit._run_exitfuncs()  # as a process of its own would


def _hook(root, fault, at):
    changes = count()

    def hook(event, details):
        if event not in _CHANGES or isinstance(details[0], int):
            return
        if event == "open" and not details[2] & (os.O_WRONLY | os.O_RDWR):
            return
        if event in ("os.remove", "os.rmdir") and fault == "refuse":  # these need no room
            return
        if os.path.abspath(os.fsdecode(details[0])).startswith(root) and next(changes) == at:
            if fault == "refuse":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            os.kill(os.getpid(), signal.SIGKILL if fault == "kill" else signal.SIGINT)

    return hook
