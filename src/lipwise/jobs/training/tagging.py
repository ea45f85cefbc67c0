"""Where a spoken caption's labels come from: a tagger, a table, a translation or its transcript."""

import hashlib
import os
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwise.corpora import Record
from lipwise.corpora.pictures import Weights, read_captioned
from lipwise.errors import DataError, MediaError
from lipwise.language.keywords import commonest, content_words, indicators
from lipwise.media.photos import sides
from lipwise.results import OnProgress, Progress, counted, notify
from lipwise.streams.sight import Eye

_SIDES = (28, 64)  # pixels, for the small network
_UNLIKE = 1.6  # times as long as the tagger's, from which a picture is cut into tiles
_PACING = 5  # seconds after which the pace is known
_NAMED = 5  # faults in one message


class Labelled(NamedTuple):
    """Captions or pictures, and a row of weights for each."""

    vocabulary: list[str]
    targets: np.ndarray


class Gallery(NamedTuple):
    """What the tagger learns from."""

    pictures: list[Path]
    labelled: Labelled
    side: int
    longest: float  # the ratio of sides up to which a picture is like these


def of_texts(texts: Sequence[str], stops: Collection[str], most: int, where: object) -> Labelled:
    bags = [content_words(text, stops) for text in texts]
    return _of_bags(bags, most, where)


def _of_bags(bags: Sequence[Sequence[str]], most: int, where: object) -> Labelled:
    if not (vocabulary := commonest(bags, most)):
        raise DataError(
            f"{where}: the vocabulary is empty, since its texts are missing or all stop words; "
            "fill them in, or give other --stop-words"
        )
    return Labelled(vocabulary, indicators(bags, vocabulary))


def of_table(found: Sequence[Record], table: Path, stops: Collection[str], most: int) -> Labelled:
    weights = Weights(table, stops, max)
    rows = [weights.of(record) for record in found]
    _refuse(
        [
            record.explain(f"{record.image or record.path}: has no row in {table}; add one")
            for record, row in zip(found, rows, strict=True)
            if row is None
        ]
    )
    totals = defaultdict[str, float](float)
    for key, value in (item for row in rows for item in (row or {}).items()):
        if value > 1:
            raise DataError(f"{table}: gives {key!r} the weight {value:g}; keep them from 0 to 1")
        totals[key] += value
    if not (keys := sorted(totals, key=lambda key: -totals[key])[:most]):
        raise DataError(f"{table}: the vocabulary is empty, since every weight is 0; fill them in")
    targets = np.array([[(row or {}).get(key, 0) for key in keys] for row in rows], np.float32)
    return Labelled([weights.spellings[key] for key in keys], targets)


def gallery(
    source: Path,
    paired: Sequence[Record],
    listed: Sequence[Record],
    stops: Collection[str],
    most: int,
    report: OnProgress,
) -> Gallery:
    """Every picture is checked now. Those of the `listed` pairs, of any split, are left out."""
    bags, rows = defaultdict[Path, list[str]](list), dict[Path, str | None]()
    for image, text, where in read_captioned(source):
        bags[image] += content_words(text, stops)
        rows.setdefault(image, where)
    _refuse([r.explain(f"{r.path}: has no image; fill it in") for r in paired if not r.image])
    theirs = {record.image: record.row for record in reversed(paired) if record.image}
    sizes = _sizes(rows | theirs)
    seen = _among(list(bags), [r.image for r in listed if r.image and os.path.isfile(r.image)])
    if seen:
        notify(
            report, f"Kept {counted(len(seen), 'picture')} from the tagger, as paired with speech"
        )
    if len(own := [image for image in bags if image not in seen]) < 2:
        raise DataError(
            f"{source}: has under two pictures that are not paired with speech; give others, "
            "or give the labels of the paired pictures as --tags"
        )
    shorter, longer = np.array([sizes[image] for image in own]).T
    side, longest = int(np.clip(np.median(shorter), *_SIDES)), np.quantile(longer / shorter, 0.9)
    labelled = _of_bags([bags[image] for image in own], most, source)
    return Gallery(own, labelled, side, round(_UNLIKE * float(longest), 2))


def looked_at(
    eye: Eye, pictures: Sequence[Path], until: float, report: OnProgress
) -> list[np.ndarray]:
    """It fails as soon as its pace shows that it cannot be done by the time `until`."""
    seen, faults, started = [], [], time.monotonic()
    for done, outcome in enumerate(eye.see(pictures), 1):
        report(Progress("Reading pictures", done / len(pictures)))
        needed = (time.monotonic() - started) * len(pictures) / done
        if time.monotonic() > started + _PACING and started + needed > until:
            raise DataError(
                f"reading the pictures would take {needed / 60:.1f} minutes, and leave too little "
                "for training; raise --minutes"
            )
        if isinstance(outcome, MediaError):
            faults.append(str(outcome))
        else:
            seen.append(outcome)
    _refuse(faults)
    return seen


def _sizes(rows: dict[Path, str | None]) -> dict[Path, tuple[int, int]]:
    sizes, faults = {}, []
    for image, where in rows.items():
        try:
            sizes[image] = sides(image)
        except MediaError as error:
            faults.append(f"{where}: {error}" if where else str(error))
    _refuse(faults)
    return sizes


def _among(pictures: Sequence[Path], others: Sequence[Path]) -> set[Path]:
    """Those whose content is one of the others'."""
    sizes = {path: path.stat().st_size for path in (*pictures, *others)}
    shared = {sizes[path] for path in pictures} & {sizes[path] for path in others}
    digests = {p: hashlib.sha256(p.read_bytes()).digest() for p in sizes if sizes[p] in shared}
    theirs = {digests[path] for path in others if path in digests}
    return {path for path in pictures if digests.get(path) in theirs}


def _refuse(faults: Sequence[str]) -> None:
    if faults:
        more = f" (and {len(faults) - _NAMED} more)" * (len(faults) > _NAMED)
        raise DataError(". ".join(faults[:_NAMED]) + more)
