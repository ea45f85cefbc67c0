"""Written names for discovered clusters, from a keyword model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lipwise.corpora import Record
from lipwise.errors import MediaError
from lipwise.jobs.exploring.passages import each_passage
from lipwise.recognizers.keywords import KeywordReader
from lipwise.results import OnProgress, Token, followed
from lipwise.streams.features import Passage
from lipwise.streams.lips import LipOptions

_DOUBT = 1  # tokens that say nothing, added to each cluster
_SHARE = 0.7  # of the model's threshold, since a token holds only a part of its word's evidence


def named(
    tokens: Sequence[Token],
    found: Sequence[Record],
    reader: KeywordReader,
    options: LipOptions,
    errors: list[tuple[Path, str]],
    progress: OnProgress,
) -> tuple[Token, ...]:
    """The tokens, with a `text` where the evidence for one word keeps falling in their cluster."""
    rows = defaultdict[Path, list[tuple[float, float, int]]](list)
    for token in tokens:
        rows[token.path].append((token.start, token.end, token.cluster))
    tables = {path: np.array(own) for path, own in rows.items()}

    def evidence(passage: Passage) -> tuple[np.ndarray, np.ndarray]:
        spans = tables[passage.path][:, :2] * passage.rate - passage.first
        inside = (spans.mean(1) >= 0) & (spans.mean(1) < len(passage.values))
        return tables[passage.path][inside, 2].astype(int), reader.within(passage, spans[inside])

    count = max((token.cluster for token in tokens), default=0) + 1
    sums, sizes = np.zeros((count, len(reader.labels)), np.float32), np.zeros(count)
    found = [record for record in found if record.path in tables]
    outcomes = each_passage(found, reader.features, options, lambda _, passage: evidence(passage))
    for record, outcome in followed(found, outcomes, "Naming", progress):
        if isinstance(outcome, MediaError):
            errors.append((record.path, str(outcome)))
        else:
            np.add.at(sums, *outcome)
            np.add.at(sizes, outcome[0], 1)
    sure = sums.max(1) / (sizes + _DOUBT) > _SHARE * reader.threshold
    names = [reader.labels[k] if ok else None for k, ok in zip(sums.argmax(1), sure, strict=True)]
    return tuple(replace(token, text=names[token.cluster]) for token in tokens)
