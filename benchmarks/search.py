"""Search by example against MFCCs with plain subsequence DTW, and against dtaidistance."""

import time
from collections import Counter, defaultdict
from functools import partial

import numba
import numpy as np
from dtaidistance.subsequence.dtw import subsequence_alignment
from harness import Row, in_turns
from roughen import sound_of
from threadpoolctl import threadpool_limits

import lipwise
from lipwise.corpora import Record, records
from lipwise.explore.archive import FULL
from lipwise.explore.index import Index
from lipwise.explore.search import matches
from lipwise.jobs.exploring.judging import judged
from lipwise.jobs.exploring.queries import heard
from lipwise.jobs.exploring.truth import true_words
from lipwise.kernels.distances import unit
from lipwise.results import Hit
from lipwise.sound.analysis import Analysis
from lipwise.sound.extractor import Extractor
from lipwise.streams.lips import LipOptions

TOP = 300
_QUERIES = 400
_RATE = 100  # of the baseline's frames
_TUNED_ON = ("163", "332")


def _some(found, count):
    return [found[k] for k in np.random.default_rng(0).permutation(len(found))[:count]]


def _repeated(words, letters, count):
    """The words as queries, their recordings, and the truth."""
    said = Counter(word.text for word in words)
    asked = [word for word in words if len(word.text) >= letters and said[word.text] > 1]
    clips = {word.path: Record(word.path, speaker=word.speaker) for word in words}
    return [(_some(asked, count), list(clips.values()), words)]


def tasks(bench, count=_QUERIES):
    """Each is a few rounds of queries, recordings and truth."""
    words = records(bench.data / "librispeech" / "words.csv")
    part = [word for word in words if (word.speaker in _TUNED_ON) == bench.tuning]
    if not bench.tuning:
        yield "LibriSpeech, four speakers", _repeated(words, 5, count)
    yield (
        f"LibriSpeech, {' and '.join(sorted({w.speaker for w in part}))}",
        _repeated(part, 5, count),
    )
    clips = records(bench.data / "arabic-commands" / "all.csv")
    clips = [clip for clip in clips if (clip.speaker[-1] in "1234") == bench.tuning]
    rounds = []
    for speaker in sorted({clip.speaker for clip in clips}):
        others = [clip for clip in clips if clip.speaker != speaker]
        rounds.append(
            (_some([c for c in clips if c.speaker == speaker], count // 4), others, others)
        )
    yield "Arabic, across speakers", rounds


def searched(rounds, **options):
    return [lipwise.search(q, data, top=TOP, truth=truth, **options) for q, data, truth in rounds]


def mean(figures, name="MAP"):
    return np.mean([each.value for own in figures for each in own if each.name == name])


@numba.njit
def _plain(costs):
    """The mean cost and the start of the best path to each end, with no limit on its slope."""
    rows, columns = costs.shape[1], len(costs)
    total, steps, start = np.full(rows, np.inf), np.ones(rows), np.zeros(rows)
    means, starts = np.empty(columns), np.empty(columns, np.int64)
    for j in range(columns):
        diagonal = total[0], steps[0], start[0]
        total[0], steps[0], start[0] = costs[j, 0], 1, j
        for i in range(1, rows):
            best = diagonal
            diagonal = total[i], steps[i], start[i]
            if total[i - 1] < best[0]:
                best = total[i - 1], steps[i - 1], start[i - 1]
            if diagonal[0] < best[0]:
                best = diagonal
            total[i], steps[i], start[i] = best[0] + costs[j, i], best[1] + 1, best[2]
        means[j], starts[j] = total[-1] / steps[-1], start[-1]
    return means, starts


def _cepstra(found):
    """MFCC-39 of each recording, standardised for each speaker."""
    speakers, made = defaultdict(dict), {}
    for path, speaker in {record.path: record.speaker for record in found}.items():
        speakers[speaker][path] = Extractor(Analysis(deltas=2)).whole([sound_of(path)])
    for own in speakers.values():
        every = np.concatenate(list(own.values()))
        middle, spread = every.mean(0), every.std(0)
        made |= {path: unit((values - middle) / spread) for path, values in own.items()}
    return made


def baseline(queries, data, truth):
    """It is given the queries as lipwise trimmed them, and its scores are standardised too."""
    cepstra, hits = _cepstra([*data, *(query.examples[0] for query in queries)]), []
    firsts = np.cumsum([0, *(len(cepstra[record.path]) + 1 for record in data)])
    frames = np.concatenate([np.pad(cepstra[record.path], ((0, 1), (0, 0))) for record in data])
    for query in queries:
        (said,) = query.examples
        costs = (
            1 - frames @ cepstra[said.path][round(said.start * _RATE) : round(said.end * _RATE)].T
        )
        costs[firsts[1:] - 1] = 1e6
        means, starts = _plain(costs)
        usual, taken, own = means[means < 2], np.zeros(len(means), bool), []
        scores = (usual.mean() - means) / usual.std()
        ends = 1 + np.flatnonzero((means[1:-1] <= means[:-2]) & (means[1:-1] <= means[2:]))
        for end in ends[np.argsort(means[ends])]:
            if not taken[starts[end] : end + 1].any():
                taken[starts[end] : end + 1], k = True, np.searchsorted(firsts, end, "right") - 1
                times = (np.array([starts[end], end + 1]) - firsts[k]) / _RATE
                own.append(Hit(query.number, data[k].path, *times, scores[end]))
                if len(own) == TOP:
                    break
        hits += own
    whole = [Record(r.path, None, 0, len(cepstra[r.path]) / _RATE) for r in data]
    return judged(queries, hits, true_words(truth), whole, TOP)


def compared(what, rounds, variants):
    """A row for each variant of the search, beside the one baseline."""
    plain = None
    for name, options in variants.items():
        found = searched(rounds, **options)
        plain = plain or [
            baseline([q for q in each.queries if q.examples], data, truth)
            for each, (_, data, truth) in zip(found, rounds, strict=True)
        ]
        figures = [each.figures for each in found]
        ours, theirs = mean(figures), mean(plain)
        ratio = f"{ours / theirs:.2f}x; {(1 - ours) / (1 - theirs):.2f} of its shortfall"
        yield Row(f"MAP, {what}{name} / MFCC + DTW", f"{ours:.1%}", f"{theirs:.1%}", ratio)
        yield Row("MTWV of that", f"{mean(figures, 'MTWV'):.1%}", f"{mean(plain, 'MTWV'):.1%}")


def speed(bench, features):
    """Both are given the same frames, and return the times of the ten best hits."""
    words = records(bench.data / "librispeech" / "words.csv")
    asked, clips = _repeated(words, 5, 20)[0][0], bench.data / "librispeech" / "sentences.csv"
    index = Index(lipwise.index(clips, bench.work / f"index-{features}", features=features).path)
    archive, queries = index.archive, heard(asked, index.features, LipOptions(), False)[1].values()
    frames = archive.gathered(np.arange(len(archive))) / FULL

    def ours(query):
        return matches(archive, [query], 10)

    def theirs(query):
        found = subsequence_alignment(query.astype(float), frames, use_c=True)
        return [match.segment for match in found.kbest_matches(10)]

    def seconds(job):
        start = time.process_time()
        for query in queries:
            job(query)
        return (time.process_time() - start) / len(queries)

    with threadpool_limits(1):
        fast, slow = in_turns([partial(seconds, ours), partial(seconds, theirs)], 3)
    what = f"Exact search of {archive.seconds / 60:.0f} minutes, {features} / dtaidistance"
    return Row(what, f"{fast * 1e3:.1f} ms", f"{slow * 1e3:.0f} ms", f"{slow / fast:.1f}x faster")


def measure(bench):
    yield from (speed(bench, features) for features in ("encoder", "mfcc"))
    for what, rounds in tasks(bench):
        yield from compared(what, rounds, {"": {}, ", `--feedback`": {"feedback": True}})
    words = records(bench.data / "grid" / f"words-{'val' if bench.tuning else 'test'}.csv")
    rounds = _repeated(words, 3, _QUERIES)
    for use in ("lips", "voice", "both"):
        figures = [each.figures for each in searched(rounds, use=use)]
        yield Row(f"MAP, GRID s1, words of three letters or more, by {use}", f"{mean(figures):.1%}")
