"""The folders that lipwise itself fills, which users also name as DATA or keep inside it."""

import os
from pathlib import Path
from typing import NamedTuple

from lipwise.annotations import ledger

INDEX, HITS, TOKENS, NAMES = "lipwise-index.json", "hits.csv", "tokens.csv", "names.csv"


class Output(NamedTuple):
    marks: tuple[str, ...]  # the files that it is known by
    what: str
    instead: str  # what to give in its place, where recordings are wanted


INDEXED = Output((INDEX,), "an index", "name its recordings, or give it to search after the query")
SEARCHED = Output((HITS, ledger.NAME), "the hits of a search", f"name its {HITS}")
DISCOVERED = Output(
    (TOKENS, ledger.NAME), "the results of discover", f"name its {NAMES} or its {TOKENS}"
)


def outputs_in(folder: Path) -> list[Output]:
    kinds = (INDEXED, DISCOVERED, SEARCHED)
    return [each for each in kinds if all(os.path.isfile(folder / name) for name in each.marks)]
