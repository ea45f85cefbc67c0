"""Scores against the truth, each beside its convention."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from lipwise.cli.output import table
from lipwise.results import Figure


def figures(found: Sequence[Figure], *, as_json: bool) -> None:
    """With `as_json` the table goes to standard error, since standard output is for objects."""
    rows = [[each.name, f"{each.value:.1%}", each.convention] for each in found]
    if rows:
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            table(["score", "value", "convention"], rows, "<><")
