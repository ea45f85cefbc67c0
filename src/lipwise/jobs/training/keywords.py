"""Training keywords from spoken captions and what goes with them, with no transcript."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lipwise import __version__, modelfile
from lipwise.corpora import Data, Record, records, require_transcripts, split_of
from lipwise.errors import DataError, MediaError, UsageError
from lipwise.jobs.choices import Place, check_model_target, default_use, require_pytorch
from lipwise.jobs.exploring.passages import chosen_features, passages
from lipwise.jobs.reading.model import Model
from lipwise.jobs.training import tagging
from lipwise.jobs.training.request import Request, check_learnt
from lipwise.language.keywords import STOP_WORDS, content_words, indicators, read_stop_words
from lipwise.presets.keywords import DEFAULT, NETWORKS
from lipwise.presets.settings import named
from lipwise.recognizers.keywords import KIND
from lipwise.results import Progress, notify
from lipwise.streams.features import Features
from lipwise.streams.senses import SENSES
from lipwise.streams.sight import Eye

if TYPE_CHECKING:
    from lipwise.nets.keywords import Tagger
    from lipwise.training.stages import Stages

MAX_WORDS = 5000
MAX_SECONDS = 60  # of one caption

_LEAST_WINDOW = 4.0  # seconds
_VALIDATED = 1000  # pictures whose captions validate, at most
_READING = 0.3  # of the time, at most, for the speech
_LOOKING = 0.8  # and of what is then left, for the pictures
_EXPORT_SECONDS = 6


@dataclass(frozen=True)
class Grounding:
    """`train`'s arguments for keywords."""

    arch: str | None = None
    use: str | None = None
    tagger: Place | None = None
    tags: Place | None = None
    oracle: bool = False
    picture_model: Place | None = None
    features: Place | None = None
    vocabulary: int | None = None
    stop_words: Place | None = None

    def __post_init__(self) -> None:
        if self.tagger and self.tags:
            raise UsageError("--tagger and --tags would both label the pictures; give one of them")
        if self.picture_model and not self.tagger:
            raise UsageError("--picture-model is for the tagger; add --tagger, or leave it out")
        if self.vocabulary is not None and not 1 <= self.vocabulary <= MAX_WORDS:
            raise UsageError(f"vocabulary is {self.vocabulary}; give 1 to {MAX_WORDS:,} words")

    @property
    def source(self) -> str:
        """Of the labels."""
        given = {"transcripts": self.oracle, "tagger": self.tagger, "tags": self.tags}
        return next((name for name, value in given.items() if value), "translations")


def train_keywords(request: Request, given: Grounding) -> Model:
    arch = (given.arch or DEFAULT).lower()
    spec, report = named("keyword network", arch, NETWORKS), request.progress
    require_pytorch()
    check_model_target(request.out, given.features)
    listed, found = _pairs(request, given)
    stops = read_stop_words(Path(given.stop_words)) if given.stop_words else STOP_WORDS
    most, gallery = given.vocabulary or 1000, None
    if given.tagger:
        gallery = tagging.gallery(Path(given.tagger).absolute(), found, listed, stops, most, report)
    labelled = _labelled(request.data, found, given, gallery, stops, most)
    name = given.features or spec.features
    use = given.use or (default_use(found) if fspath(name).lower() == "encoder" else None)
    features = chosen_features(name, use, found)

    from lipwise.training import keywords, stages, team
    from lipwise.training.keyword_packaging import packaged
    from lipwise.training.run import checkpoints

    with team.joined() as joined:
        if joined.size > 1:
            raise UsageError("keywords train in one process; run it without torchrun")
        run = stages.Stages(
            request.out, request.seed, request.deadline - _EXPORT_SECONDS, joined.device, report
        )
        kept, captions = _captions(request, found, features)
        found, targets = [found[k] for k in kept], labelled.targets
        subjects = [str(r.image or (r.path, r.start)) for r in found]
        groups = np.unique(subjects, return_inverse=True)[1]
        held = np.array([record.split == "val" for record in found])
        if request.val and not held.any():
            raise DataError(f"{_name(request.val)}: none of it can be used; correct the --val data")
        held = held if held.any() else stages.held_out(groups, request.seed, _VALIDATED)
        if held.all():
            raise DataError(
                f"{found[0].explain(found[0].path)}: too few pairs can be used; give more"
            )
        tagger, described, about = None, None, dict[str, Any](eye=None, tagger=None)
        if gallery and not given.oracle:
            tagger, described, about = _tagged(found, gallery, given, request.epochs, run)
            targets = described[:, : len(labelled.vocabulary)]
        else:
            targets = targets[kept]
        pairs = keywords.Pairs(captions, np.ascontiguousarray(targets), groups, described, held)
        learnt = keywords.train_speech(pairs, spec, request.epochs, run)

    report(Progress("Exporting", 0))
    longest = np.percentile([len(each) for each in captions], 95) / features.rate
    description = about | {
        "kind": KIND,
        "labels": labelled.vocabulary,
        "stream": features.use,
        "encoders": {s: {"preprocessing": SENSES[s].preprocessing} for s in features.encoders},
        "features": features.stored.description,
        "arch": arch,
        "labelled_by": given.source,
        "stop_words": sorted(stops),
        "window": round(max(float(longest), _LEAST_WINDOW), 2),
        "training": learnt.about | {"seed": request.seed},
        "licence": request.licence,
        "made_by": f"lipwise {__version__}",
    }
    content = packaged(description, features.stored.graphs, learnt, tagger, pairs)
    check_learnt(content.description, request.out, report)
    modelfile.save(content, request.out)
    for checkpoint in checkpoints(request.out):
        checkpoint.unlink(missing_ok=True)
    return Model(request.out)


def _pairs(request: Request, given: Grounding) -> tuple[list[Record], list[Record]]:
    """All that are listed, and those that train or validate. Only the oracle's have a text."""
    listed = records(request.data, sentences=given.oracle)
    found = [
        r for r in listed if r.split in (None, "train") or (r.split == "val" and not request.val)
    ]
    if request.val:
        held = records(request.val, sentences=given.oracle)
        listed += held
        found += [replace(record, split="val") for record in split_of(held, "val")]
    found = require_transcripts(found) if given.oracle else [replace(r, text=None) for r in found]
    if given.source == "translations" and any(r.translation for r in found):
        cause = "has no translation; fill it in"
        found = [
            r if r.translation or r.fault else replace(r, fault=f"{r.path}: {cause}") for r in found
        ]
    for record in (record for record in found if record.fault):
        notify(request.progress, f"Skipped {record.explain(record.fault)}")
    if not (found := [record for record in found if not record.fault]):
        raise DataError(f"{_name(request.data)}: has no pair to train on; correct its rows")
    return listed, found


def _labelled(
    data: Data,
    found: Sequence[Record],
    given: Grounding,
    gallery: tagging.Gallery | None,
    stops: frozenset[str],
    most: int,
) -> tagging.Labelled:
    """The vocabulary, and the captions' labels unless the tagger is still to make them."""
    if given.tags:
        labelled = tagging.of_table(found, Path(given.tags).absolute(), stops, most)
    elif gallery:
        labelled = gallery.labelled
    elif given.oracle or any(record.translation for record in found):
        texts = [(r.text if given.oracle else r.translation) or "" for r in found]
        return tagging.of_texts(texts, stops, most, _name(data))
    else:
        raise UsageError(
            "keywords need labels for the pictures; give --tagger or --tags, "
            "or a translation column in DATA"
        )
    if given.oracle:
        bags = [content_words(record.text or "", stops) for record in found]
        return labelled._replace(targets=indicators(bags, labelled.vocabulary))
    return labelled


def _captions(
    request: Request, found: Sequence[Record], features: Features
) -> tuple[list[int], list[np.ndarray]]:
    """The numbers of those that can be read in the time that there is, and their frames."""
    until = request.started + _READING * (request.deadline - request.started)
    # If time runs out, what has been read is a fair sample. One recording's rows stay together.
    paths = list(dict.fromkeys(record.path for record in found))
    turns = dict(zip(paths, np.random.default_rng(0).permutation(len(paths)), strict=True))
    order = sorted(range(len(found)), key=lambda k: turns[found[k].path])
    kept: dict[int, np.ndarray] = {}
    outcomes = passages([found[k] for k in order], features, request.options)
    for done, (number, outcome) in enumerate(zip(order, outcomes, strict=True), 1):
        request.progress(Progress("Reading speech", done / len(order)))
        if isinstance(outcome, MediaError):
            notify(request.progress, f"Skipped {outcome}")
        elif len(outcome.values) > MAX_SECONDS * outcome.rate:
            cause = f"lasts over {MAX_SECONDS} s; mark each caption's start and end"
            notify(request.progress, f"Skipped {found[number].explain(outcome.path)}: {cause}")
        else:
            kept[number] = outcome.values.astype(np.float16)
        if done < len(order) and len(kept) > 1 and time.monotonic() > until:
            left = len(order) - done
            notify(request.progress, f"Skipped {left} pairs for lack of time; raise --minutes")
            break
    if not kept:
        raise DataError(f"{_name(request.data)}: none of its recordings can be used; replace them")
    return sorted(kept), [kept[number] for number in sorted(kept)]


def _tagged(
    found: Sequence[Record],
    gallery: tagging.Gallery,
    given: Grounding,
    epochs: int | None,
    run: "Stages",
) -> "tuple[Tagger, np.ndarray, dict[str, Any]]":
    """The tagger, what it makes of each caption's picture, and its part of the description."""
    from lipwise.training.stages import CLEAR
    from lipwise.training.tagger import applied, train_tagger

    plain = (
        Eye.pretrained(fspath(given.picture_model)) if given.picture_model else Eye(gallery.side)
    )
    eye = replace(plain, longest=gallery.longest)
    paired = {image: k for k, image in enumerate(dict.fromkeys(r.image for r in found if r.image))}
    until = (1 - _LOOKING) * time.monotonic() + _LOOKING * run.deadline
    tiles = tagging.looked_at(eye, list(paired), until, run.report)
    own = [each[0] for each in tagging.looked_at(plain, gallery.pictures, until, run.report)]
    tagger, about = train_tagger(own, gallery.labelled.targets, epochs, run)
    described = applied(tagger.described, list(chain(*tiles)), run.device).numpy()
    described = np.maximum.reduceat(described, np.cumsum([0, *map(len, tiles[:-1])]))
    if np.median(described[:, : len(gallery.labelled.vocabulary)].max(1)) < CLEAR:
        notify(
            run.report,
            "Warning: the tagger finds no word in most paired pictures, so the model is weak; "
            "train it for longer, or on pictures more like them",
        )
    rows = [paired[record.image] for record in found if record.image]
    return tagger, described[rows], {"eye": asdict(eye), "tagger": about}


def _name(data: Data) -> object:
    return data if isinstance(data, str | PathLike) else "DATA"
