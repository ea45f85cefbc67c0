"""The command line: each command parses, makes one library call, and prints."""

import atexit
import errno
import gc
import os
import sys
from contextlib import suppress

from lipwise.errors import LipwiseError, UsageError

_INTERRUPTED = 130


def main() -> None:
    if sys.argv[1:2] not in (["train"], ["compare"]):
        # Our own threads fill the cores; NumPy's would only spin beside them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # or a last look for garbage takes a tenth of a short run
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # it was closed before the start
            setattr(sys, name, open(os.devnull, "w"))  # noqa: PTH123, SIM115
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _run()
    except KeyboardInterrupt:  # while the commands were loading; later, typer does the same
        sys.exit(_INTERRUPTED)


def _run() -> None:
    from lipwise.cli.commands import app
    from lipwise.cli.output import complain

    try:
        app(prog_name="lipwise")
    except LipwiseError as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
    except MemoryError:
        complain("ran out of memory; close other programs, or give less at a time")
        sys.exit(1)
    except OSError as error:
        with suppress(OSError):
            complain(_refusal(error))
        sys.exit(1)


def _refusal(error: OSError) -> str:
    """What the system refused where no job expects it to: as a rule, the printing of results."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python tries again as it exits
    if not error.filename and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the output cannot be written ({error.strerror}); free some space"
    return f"{error.filename or 'the system'}: {error.strerror or error}"
