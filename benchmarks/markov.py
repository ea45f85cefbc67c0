"""Training and decoding one HMM-GMM here and in hmmlearn: ten digits in a loop, on one thread."""

import time

import numpy as np
from harness import Row
from hmmlearn.hmm import GMMHMM
from roughen import sound_of
from threadpoolctl import threadpool_limits

from lipwise.corpora import records
from lipwise.kernels.trellis import Trellis, forward_backward, viterbi
from lipwise.recognizers.sentences.mixtures import Mixtures, powers
from lipwise.sound.analysis import Analysis
from lipwise.sound.extractor import Extractor

WORDS, PARTS, COMPONENTS = 10, 6, 4
STATES = WORDS * PARTS


def measure(bench):
    analysis = Analysis(deltas=2, normalise="recording")
    found = records(bench.data / "an4" / "train.csv")[::12]
    clips = [Extractor(analysis).whole([sound_of(record.path)]) for record in found]
    frames, lengths = np.concatenate(clips).astype(float), list(map(len, clips))
    moves = np.eye(STATES) + np.eye(STATES, k=1)
    moves[PARTS - 1 :: PARTS, ::PARTS] = 1 / WORDS
    start = (np.arange(STATES) % PARTS == 0) / WORDS
    means = frames[np.random.default_rng(0).choice(len(frames), (COMPONENTS, STATES))] / 3
    mixtures = Mixtures(np.full(means.shape[:2], 1 / COMPONENTS), means, np.ones_like(means))
    source, target = np.nonzero(moves)
    numbers = np.arange(STATES), np.searchsorted(source, np.arange(STATES + 1)), target
    with np.errstate(divide="ignore"):
        chances = np.log(moves[source, target] / 2), np.log(start), np.zeros(STATES)
    trellis = Trellis(*(each.astype(np.int32) for each in numbers), *chances)

    def train():
        sums, arcs = mixtures.no_statistics(), 0
        for given in map(powers, clips):
            held = forward_backward(mixtures.scores(given), trellis)
            sums += mixtures.statistics(given, np.arange(STATES), held.columns)
            arcs += held.arcs
        return mixtures.updated(sums, 0, 0).means.swapaxes(0, 1)

    def decode():
        return np.concatenate([viterbi(mixtures.scores(powers(c)), trellis)[1] for c in clips])

    def peer(implementation):
        model = GMMHMM(STATES, COMPONENTS, init_params="", n_iter=1, implementation=implementation)
        model._init = lambda *_: model._check()  # it would run k-means, and then discard that
        model.startprob_, model.transmat_, model.n_features = start, moves / 2, frames.shape[1]
        own = (mixtures.weights, mixtures.means, mixtures.variances)
        model.weights_, model.means_, model.covars_ = (x.swapaxes(0, 1).copy() for x in own)
        model._init_covar_priors()
        model._fix_priors_shape()
        return model

    def timed(job, *arguments):
        start = time.perf_counter()
        return job(*arguments), time.perf_counter() - start

    for what, ours, theirs in (
        ("A round of Baum-Welch", train, lambda kind: peer(kind).fit(frames, lengths).means_),
        ("Viterbi decoding", decode, lambda kind: peer(kind).decode(frames, lengths)[1]),
    ):
        with threadpool_limits(1):
            own, seconds = min((timed(ours) for _ in range(4)), key=lambda each: each[1])
            other, slower = min((timed(theirs, k) for k in ("log", "scaling")), key=lambda e: e[1])
        same = np.isclose(own, other, atol=0.01).mean()
        what += f" on {len(frames):,} frames / hmmlearn; {same:.1%} of the results agree"
        yield Row(what, f"{seconds * 1e3:.0f} ms", f"{slower:.2f} s", f"{slower / seconds:.0f}x")
