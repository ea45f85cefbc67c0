"""Learning features from recordings: DATA in, a file for `--features` out."""

import math
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lipwise import __version__
from lipwise.corpora import Data, Record, records
from lipwise.errors import DataError, MediaError, UsageError
from lipwise.explore import terms
from lipwise.jobs.choices import Place, check_features_target, require_pytorch
from lipwise.jobs.exploring import sayings
from lipwise.jobs.exploring.passages import chosen_features, passages
from lipwise.jobs.reading.model import describe
from lipwise.jobs.training.request import check_budget
from lipwise.presets.correspondence import FORMS
from lipwise.presets.settings import named
from lipwise.results import OnProgress, Progress, ignore, notify
from lipwise.streams import cache
from lipwise.streams.features import FRAMES, WORDS, Features, Passage
from lipwise.streams.lips import LipOptions

MAX_HOURS = 4  # of speech that is learnt from
MIN_PAIRS = 20

_SAFE_SHARE = 0.97  # of `minutes` that is planned
_READING_SHARE = 0.5  # of what is left of that once PyTorch has loaded
_PACE = 100  # seconds of speech taken on for each second left; finding its pairs takes a quarter
_FEW_STEPS = 100  # a network that time stops sooner has hardly learnt


@dataclass(frozen=True)
class Learned:
    """A file of features. It may be given wherever its path may."""

    path: Path
    description: dict[str, Any]

    def __fspath__(self) -> str:
        return str(self.path)


@cache.in_use()
def embed(
    data: Data,
    out: Place,
    *,
    form: str = "frame",
    arch: str = "residual",
    features: Place | None = None,
    labelled: bool = False,
    use: str | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    seed: int = 1,
    face: int = 1,
    cropped: bool = False,
    progress: OnProgress = ignore,
) -> Learned:
    """Train a correspondence autoencoder over `features`, on the words that DATA repeats.

    The "frame" `form` gives new frames, and the "recurrent" an embedding of whole words. `arch` is
    "residual" or "published". With `labelled`, the labels say which words are the same, in place
    of term discovery. `minutes` bounds the whole call. What is skipped reaches `progress`.
    """
    check_budget(minutes, epochs, seed)
    deadline = time.monotonic() + 60 * _SAFE_SHARE * (minutes or math.inf)
    variant, out = named("arch", arch, named("form", form, FORMS)), Path(out).absolute()
    require_pytorch()
    check_features_target(out)
    found = sayings.labelled(data) if labelled else records(data, keep_going=True)
    base = chosen_features(features, use, found)
    if base.learned and variant.form == "frame":
        raise UsageError(
            f"{base.name}: is learned already, and only --form recurrent can build on it; "
            "for new frames, name the features that it was made from"
        )
    earlier = describe(features)[1].get("training", []) if features and base.learned else []
    from lipwise.training.correspondence import train

    read = _read(found, base, labelled, LipOptions(face, cropped), deadline, seed, progress)
    heard = [passage for _, passage in read]
    if labelled:
        words = np.array([(k, *passage.utterances[0]) for k, passage in enumerate(heard)])
        pairs = terms.labelled_pairs(heard, words, [sayings.label_of(r) for r, _ in read], seed)
    else:
        pairs = terms.pairs(heard, progress)
    seconds = round(sum(map(_speech, heard)))
    if len(pairs.scores) < MIN_PAIRS:
        raise DataError(
            f"DATA gave {len(pairs.scores)} pairs of the same word in {seconds} s of speech, and "
            f"learning takes {MIN_PAIRS}; give more recordings in which words are repeated"
        )
    graph, about = train(heard, pairs, variant, epochs, deadline, seed, progress)
    _check_learnt(about, base, out, progress)
    run = {"form": variant.form, "arch": arch.strip().lower(), "base": base.name}
    counts = {"seconds": seconds, "pairs": len(pairs.scores), "across": int(pairs.across.sum())}
    runs = [each for each in earlier if each["form"] != variant.form]
    runs.append(run | {"labelled": labelled} | counts | about)
    learned = {**base.learned, FRAMES if variant.form == "frame" else WORDS: graph}
    made = Features(out.name, base.encoders, learned)
    made.save(out, training=runs, made_by=f"lipwise {__version__}")
    return Learned(*describe(out))


def _speech(passage: Passage) -> float:
    return float(np.diff(passage.utterances).sum() / passage.rate)


def _read(
    found: Sequence[Record],
    base: Features,
    labelled: bool,
    options: LipOptions,
    deadline: float,
    seed: int,
    report: OnProgress,
) -> list[tuple[Record, Passage]]:
    """As much as there is time and room for. A labelled passage's one utterance is its word."""
    paths = sorted({record.path for record in found})
    random.Random(seed).shuffle(paths)  # so that any first part stands for the whole
    turns = {path: turn for turn, path in enumerate(paths)}
    found = sorted(found, key=lambda record: turns[record.path])
    left = max(deadline - time.monotonic(), 1)
    until, room = time.monotonic() + _READING_SHARE * left, min(3600 * MAX_HOURS, _PACE * left)
    read, errors = [], []
    outcomes = zip(found, passages(found, base, options), strict=True)
    for done, (record, passage) in enumerate(outcomes, 1):
        report(Progress("Reading", done / len(found)))
        try:
            if isinstance(passage, MediaError):
                raise passage
            spoken = np.array([sayings.saying(record, passage)]) if labelled else passage.utterances
        except MediaError as error:
            errors.append(str(error))
            continue
        fits = np.diff(spoken)[:, 0].cumsum() <= room * passage.rate
        read.append((record, passage._replace(utterances=spoken[fits])))
        room -= _speech(read[-1][1])
        if not fits.all() or (done < len(found) and time.monotonic() > until):
            hurried = fits.all() or _PACE * left < 3600 * MAX_HOURS
            cause = "time is short; raise --minutes" if hurried else f"{MAX_HOURS} hours are enough"
            notify(report, f"Learning from a part of DATA only, since {cause}")
            break
    for line in errors[not read :]:
        notify(report, f"Skipped {line}")
    if not read:
        raise DataError(errors[0] if errors else "DATA holds no recordings; name some")
    if not (read := [each for each in read if len(each[1].utterances)]):
        raise DataError("DATA holds no speech; give recordings in which words are repeated")
    return read


def _check_learnt(about: dict[str, Any], base: Features, out: Path, report: OnProgress) -> None:
    """A run that was starved of time says so, and does not take the place of other features."""
    if about["steps"] < min(_FEW_STEPS, about["steps_planned"]):
        cause = f"time ran out after only {about['steps']} training steps"
        if out.exists():
            raise DataError(f"{out}: kept as it was, since {cause}; raise --minutes")
        notify(report, f"Warning: {cause}; raise --minutes")
    elif not about["validation"]["gained"]:
        notify(report, f"Warning: held-out pairs show no gain over {base.name}; give more speech")
