"""The command line: each command parses, makes one library call, and prints."""

import os
import sys

from lipwise.cli.commands import app
from lipwise.cli.output import complain
from lipwise.errors import LipwiseError, UsageError


def main() -> None:
    if sys.argv[1:2] not in (["train"], ["compare"]):
        # Our own threads fill the cores; NumPy's would only spin beside them.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="lipwise")
    except LipwiseError as error:
        complain(str(error))
        sys.exit(2 if isinstance(error, UsageError) else 1)
