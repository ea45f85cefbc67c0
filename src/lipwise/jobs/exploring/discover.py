"""Cutting recordings that have no transcript into words, and sorting those into clusters."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from lipwise.corpora import Data, Record
from lipwise.errors import DataError, MediaError, UsageError
from lipwise.explore import discovery
from lipwise.explore.embedding import Recurrent
from lipwise.explore.speech import Heard, Speech
from lipwise.explore.terms import terms
from lipwise.frames import Span
from lipwise.jobs.choices import Place
from lipwise.jobs.exploring.naming import named
from lipwise.jobs.exploring.passages import batch, chosen_features, each_passage
from lipwise.jobs.exploring.spot import keyword_reader
from lipwise.jobs.exploring.truth import check_truth, score_tokens
from lipwise.jobs.outputs.findings import check_folder, write_findings
from lipwise.jobs.outputs.marking import TIERED
from lipwise.jobs.reading.model import Model
from lipwise.results import Discovery, OnProgress, Token, followed, ignore
from lipwise.sound.extractor import Extractor
from lipwise.sound.sonority import sonority
from lipwise.streams import cache, voice
from lipwise.streams.features import WORDS, Features, Passage
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import LOG_MEL
from lipwise.streams.track import Track

METHODS = (*discovery.MODELS, "terms")
MAX_VALUES = 1_000_000_000  # of all the features: 62 hours of the voice encoder's
MAX_CLUSTERS, MAX_SWEEPS = 20_000, 1000

Placed = tuple[int, float, float, int, float]  # passage, first frame, stop, cluster and score


@cache.in_use()
def discover(
    data: Data,
    out: Place | None = None,
    *,
    method: str = "kmeans",
    clusters: int | None = None,
    sweeps: int | None = None,
    polish: bool = True,
    use: str | None = None,
    features: Place | None = None,
    model: Model | Place | None = None,
    truth: Data | None = None,
    lexicon: Place | None = None,
    formats: Sequence[str] = TIERED,
    seed: int = 0,
    face: int = 1,
    cropped: bool = False,
    progress: OnProgress = ignore,
) -> Discovery:
    """Find the words of DATA, whose labels are never read, and write them to the folder `out`.

    `method` is "kmeans", "gibbs", "bigram", or "terms" for only those stretches that recur.
    It makes about `clusters` and no more, or as many as the speech suggests. A keyword `model`
    names them. `truth` has word times to score against, and `lexicon` their phones.
    """
    plan = _checked(discovery.Plan(method.lower(), clusters, sweeps, polish, seed))
    if lexicon and not truth:
        raise UsageError("a lexicon only serves to score; give --truth too, or leave it out")
    found, phones = batch(data), Path(lexicon) if lexicon else None
    chosen = chosen_features(features, use, found)
    namer = keyword_reader(model) if model else None
    if out is not None:
        check_folder(Path(out), found, formats)
    if truth:
        check_truth(truth, found, phones)
    heard, errors = listen(found, chosen, LipOptions(face, cropped), progress)
    passages = [each.passage for each in heard]
    if (speech := Speech.of(heard)) is None:
        raise DataError(
            f"{found[0].explain(found[0].path)}: nothing is said in it, nor in the rest of DATA; "
            "check the recordings and --use"
            if heard
            else errors[0][1]
        )
    placed: Iterable[Placed]
    if plan.method in discovery.MODELS:
        embedder = Recurrent(chosen.graphs[WORDS]) if WORDS in chosen.graphs else None
        rows, scores = discovery.words(speech, plan, embedder, progress)
        numbers, spans = speech.located(rows[:, :2])
        placed = zip(numbers, *spans.T, rows[:, 2].tolist(), scores.tolist(), strict=True)
    else:
        placed = [(*each, 1.0) for each in terms(passages, progress)]
    tokens = tuple(_token(passages[number], *rest) for number, *rest in placed)
    if namer:
        tokens = named(tokens, found, namer, LipOptions(face, cropped), errors, progress)
    page = None
    if out is not None:
        lips = chosen.use != "voice"
        page = write_findings(
            tokens, Path(out), records=found, lips=lips, formats=formats, progress=progress
        )
    figures = score_tokens(tokens, truth, lexicon=phones, records=found) if truth else ()
    return Discovery(tokens, page, figures, tuple(dict.fromkeys(errors)))


def _checked(plan: discovery.Plan) -> discovery.Plan:
    if plan.method not in METHODS:
        raise UsageError(f"there is no method {plan.method!r}; try {', '.join(METHODS)}")
    for name, most in (("clusters", MAX_CLUSTERS), ("sweeps", MAX_SWEEPS)):
        if (value := getattr(plan, name)) is not None and not 1 <= value <= most:
            raise UsageError(f"{name} is {value}; give a number from 1 to {most:,}")
        if value and plan.method not in discovery.MODELS:
            raise UsageError(f"the method {plan.method} takes no number of {name}; leave it out")
    if plan.seed < 0:
        raise UsageError(f"seed is {plan.seed}; give 0 or more")
    return plan


def listen(
    found: Sequence[Record], features: Features, options: LipOptions, progress: OnProgress
) -> tuple[list[Heard], list[tuple[Path, str]]]:
    heard, errors, values = [], [], 0
    outcomes = each_passage(found, features, options, _heard)
    for record, outcome in followed(found, outcomes, "Reading recordings", progress):
        if isinstance(outcome, MediaError):
            errors.append((record.path, str(outcome)))
            continue
        heard.append(outcome)
        if (values := values + outcome.passage.values.size) > MAX_VALUES:
            hours = MAX_VALUES / features.width / features.rate / 3600
            raise DataError(
                f"DATA lasts over {hours:.0f} hours, the most that these features allow; "
                "discover in a part of it, and search the rest for the words found"
            )
    return heard, errors


def _heard(track: Track, passage: Passage) -> Heard:
    if not (signal := track.signal("voice")):
        return Heard(passage)
    times = (passage.first + np.arange(len(passage.values)) + 0.5) / passage.rate
    picks = np.minimum(times * voice.RATE, len(signal) - 1).astype(int)
    chunks = (rows.ravel() for rows, _ in signal.chunks(Span(int(picks[0]), int(picks[-1]) + 1)))
    return Heard(passage, sonority(Extractor(LOG_MEL).whole(chunks), LOG_MEL)[picks - picks[0]])


def _token(passage: Passage, first: float, stop: float, cluster: int, score: float) -> Token:
    times = passage.seconds(first), passage.seconds(stop)
    return Token(passage.path, *times, cluster, round(score, 3), passage.speaker)
