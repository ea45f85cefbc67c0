"""A keyword model against transcripts or judgements, beside the unigram baseline and an oracle."""

import operator
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lipwise.corpora import Data, Record, records, require_transcripts, split_of
from lipwise.corpora.pictures import Weights
from lipwise.errors import DataError, UsageError
from lipwise.jobs.choices import Place
from lipwise.jobs.exploring.spot import each_heard, each_seen, keyword_reader
from lipwise.jobs.exploring.truth import true_words
from lipwise.jobs.reading.model import Model
from lipwise.language.keywords import content_words, indicators
from lipwise.language.text import bare, fold
from lipwise.metrics import keywords as metrics
from lipwise.recognizers.keywords import Heard, KeywordReader
from lipwise.results import Figure, Keyword, KeywordScores, OnProgress, counted, ignore, notify
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions

_BEST = 10
_POOL = 1000  # pictures among which a partner is sought, at most
_SURE = 2.5  # standard deviations of a count
_FIRES_ON = 5  # words listed


class _Answers(NamedTuple):
    """One system's, for the model's words. A recording that cannot be read has no word."""

    chances: np.ndarray  # (recordings, words)
    threshold: float
    middles: np.ndarray | None = None  # (recordings, words) seconds
    likeness: np.ndarray | None = None  # (recordings, pictures)


@dataclass(frozen=True)
class _Truth:
    bags: list[set[str]]  # the keys of each recording's content words
    said: np.ndarray  # (recordings, words) bool
    votes: np.ndarray | None  # (recordings, words) for their relevance in meaning
    spans: list[
        tuple[int, int, np.ndarray]
    ]  # a recording, a word, and the times at which it is said
    pictures: list[Path]
    partners: np.ndarray  # (recordings, pictures) bool

    @property
    def relevant(self) -> np.ndarray:
        """Where the votes are over half of the most that any has."""
        return self.said if self.votes is None else self.votes > self.votes.max() / 2


@cache.in_use()
def score_keywords(
    model: Model | Place,
    data: Data,
    *,
    oracle: Model | Place | None = None,
    relevance: Place | None = None,
    truth: Data | None = None,
    threshold: float | None = None,
    face: int = 1,
    cropped: bool = False,
    progress: OnProgress = ignore,
) -> KeywordScores:
    """Score the bag of words and spotting on transcribed DATA, and retrieval if it has pictures.

    `oracle` is a model that was trained on transcripts. With `relevance`, a table, spotting is
    judged by meaning. `truth` has word times, by which to judge where the words are placed.
    """
    readers = {"model": keyword_reader(model)} | (
        {"oracle": keyword_reader(oracle)} if oracle else {}
    )
    reader, errors, options = readers["model"], list[tuple[Path, str]](), LipOptions(face, cropped)
    if oracle and readers["oracle"].labelled_by != "transcripts":
        raise UsageError("the oracle did not learn from transcripts; make one with train --oracle")
    if lacking := reader.columns.keys() - readers.get("oracle", reader).columns.keys():
        _mention("The oracle lacks", lacking, progress)
    if threshold is not None:
        readers = {name: own.with_threshold(threshold) for name, own in readers.items()}
    if not (found := split_of(records(data, sentences=True), "test")):
        raise DataError(f"{data}: has no test split; list the clips to measure in a manifest")
    found = found if relevance else require_transcripts(found)
    known = _truth(found, reader, relevance, truth, progress)
    keys = list(reader.columns)
    answers = {
        name: _answers(found, own, keys, known.pictures, options, errors, progress)
        for name, own in readers.items()
    }
    counted = readers.get("oracle", reader)
    priors = _arranged(counted.priors[None], counted, keys).repeat(len(found), 0)
    chance = np.zeros(known.partners.shape) if reader.sees and known.pictures else None
    unigram = _Answers(priors / max(priors.max(), 1e-9), answers["model"].threshold, None, chance)
    systems = {"model": answers.pop("model"), "unigram": unigram, **answers}
    figures = {name: tuple(_figures(own, known)) for name, own in systems.items()}
    words = tuple(_keywords(systems["model"].chances, known, reader.labels))
    return KeywordScores(figures, words, tuple(dict.fromkeys(errors)))


def _truth(
    found: Sequence[Record],
    reader: KeywordReader,
    relevance: Place | None,
    timed: Data | None,
    progress: OnProgress,
) -> _Truth:
    bags = [set(map(fold, content_words(record.text or "", reader.stops))) for record in found]
    votes, spans, times = None, [], defaultdict(list)
    if relevance:
        weights = Weights(Path(relevance).absolute(), reader.stops, operator.add)
        rows = list(map(weights.of, found))
        votes = np.array([[(row or {}).get(key, 0) for key in reader.columns] for row in rows])
    for word in true_words(timed) if timed else ():
        times[os.path.realpath(word.path), fold(bare(word.text or ""))].append(
            (word.start, word.end)
        )
    for number, (record, bag) in enumerate(zip(found, bags, strict=True)):
        for key in bag & reader.columns.keys() if times else ():
            if own := times.get((os.path.realpath(record.path), key)):
                spans.append((number, reader.columns[key], np.array(own)))
    if timed and not spans:
        raise DataError(f"{timed}: times no keyword of DATA; give the times of the words in it")
    pictures = list(dict.fromkeys(record.image for record in found if record.image))[:_POOL]
    partners = np.array([[record.image == each for each in pictures] for record in found], bool)
    known = _Truth(bags, indicators(bags, reader.labels) > 0, votes, spans, pictures, partners)
    if not known.relevant.any():
        raise DataError(
            f"{relevance or found[0].source or found[0].path}: has none of the model's words "
            "for these recordings; lipwise show lists them"
        )
    if relevance:
        scored = set(compress(reader.columns, known.relevant.sum(0).tolist()))
        if left := weights.spellings.keys() - scored:
            _mention("Not scored, being unknown to the model or relevant nowhere:", left, progress)
    return known


def _mention(what: str, words: set[str], progress: OnProgress) -> None:
    more = f" and {len(words) - _BEST} more" * (len(words) > _BEST)
    notify(progress, f"{what} {', '.join(sorted(words)[:_BEST])}{more}")


def _answers(
    found: Sequence[Record],
    reader: KeywordReader,
    keys: Sequence[str],
    pictures: Sequence[Path],
    options: LipOptions,
    errors: list[tuple[Path, str]],
    progress: OnProgress,
) -> _Answers:
    seen = dict(each_seen(pictures, reader, errors, progress)) if reader.sees else {}
    places, shown = np.array(list(seen.values())), list(seen)

    def kept(heard: Heard) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        best = heard.chances.argmax(0), np.arange(len(reader.labels))
        alike = (heard.places @ places.T).max(0) if seen else places
        return heard.chances[best], heard.times[best].mean(1), alike

    chances, middles = np.zeros((2, len(found), len(reader.labels)))
    likeness = np.full((len(found), len(pictures)), -2, np.float32)
    for k, own in each_heard(found, reader, options, kept, errors, progress):
        chances[k], middles[k], likeness[k, shown] = own
    return _Answers(
        _arranged(chances, reader, keys),
        reader.threshold,
        _arranged(middles, reader, keys),
        likeness if seen else None,
    )


def _arranged(table: np.ndarray, reader: KeywordReader, keys: Sequence[str]) -> np.ndarray:
    """With a column for each key; 0 for a word that the reader does not know."""
    return np.pad(table, ((0, 0), (0, 1)))[:, [reader.columns.get(key, -1) for key in keys]]


def _figures(answers: _Answers, truth: _Truth) -> Iterator[Figure]:
    if total := sum(map(len, truth.bags)):
        taken = answers.chances > answers.threshold
        right, pooled = int((taken & truth.said).sum()), "bag of words, pooled"
        yield Figure(
            "precision",
            right / max(int(taken.sum()), 1),
            f"{pooled}; over {answers.threshold:g}",
        )
        yield Figure("recall", right / total, "of all content words, known or not")
        average = metrics.pooled_average_precision(answers.chances, truth.said, total)
        yield Figure("average precision", average, "the same, over every threshold")
    spotted = np.array([scores for _, *scores in _spotted(answers.chances, truth.relevant)])
    how = "said" if truth.votes is None else "relevant in meaning"
    for name, own in zip(("P@10", "P@N", "EER"), spotted.T, strict=True):
        over = counted(len(own), "keyword")
        yield Figure(name, float(own.mean()), f"recordings; mean of the {over} {how}")
    if truth.votes is not None:
        judged = truth.votes.any(0)
        rho = metrics.rank_correlation(
            answers.chances[:, judged].ravel(), truth.votes[:, judged].ravel()
        )
        yield Figure("Spearman's rho", rho, "against the votes, pooled")
    if truth.spans and (middles := answers.middles) is not None:
        inside = [
            ((t[:, 0] <= middles[n, k]) & (middles[n, k] <= t[:, 1])).any()
            for n, k, t in truth.spans
        ]
        yield Figure(
            "located", float(np.mean(inside)), f"its middle in the true span; of {len(inside)}"
        )
    if answers.likeness is not None:
        paired = truth.partners.any(1)
        sides = answers.likeness[paired], truth.partners[paired]
        for name, (likeness, partners) in (
            ("picture", sides),
            ("speech", [each.T for each in sides]),
        ):
            found = metrics.recall_among_best(likeness, partners, _BEST)
            yield Figure(f"R@10 ({name})", found, f"its partner, among {likeness.shape[1]}")


def _spotted(
    chances: np.ndarray, relevant: np.ndarray
) -> Iterator[tuple[int, float, float, float]]:
    """The column, P@10, P@N and equal error rate of each word that is relevant somewhere."""
    for k in np.flatnonzero(relevant.any(0)).tolist():
        own = chances[:, k], relevant[:, k]
        best = (metrics.precision_of_best(*own, count) for count in (_BEST, own[1].sum()))
        yield k, next(best), next(best), 0.0 if own[1].all() else metrics.equal_error_rate(*own)


def _keywords(chances: np.ndarray, truth: _Truth, labels: Sequence[str]) -> Iterator[Keyword]:
    usual, relevant = Counter(key for bag in truth.bags for key in bag), truth.relevant
    for k, ten, own, rate in _spotted(chances, relevant):
        count = int(relevant[:, k].sum())
        best = np.argsort(-chances[:, k], kind="stable")[: max(count, _BEST)].tolist()
        there = Counter(key for number in best for key in truth.bags[number])
        # A word fires it if it is in far more of the best than its frequency explains.
        expected = {key: len(best) * usual[key] / len(chances) for key in there}
        excess = {key: n - expected[key] for key, n in there.items()}
        unusual = (
            key for key in there if there[key] > 1 and excess[key] > _SURE * expected[key] ** 0.5
        )
        fired = sorted(unusual, key=lambda key: (-excess[key], key))
        shares = tuple((key, round(there[key] / len(best), 3)) for key in fired[:_FIRES_ON])
        yield Keyword(labels[k], count, ten, own, rate, shares)
