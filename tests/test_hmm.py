"""The kernels under sentences, against hmmlearn and against trying every sentence."""

import itertools
import math

import needs
import numpy as np
import pytest
import torch
from walking import sentence_cost

from lipwise.kernels import beam
from lipwise.kernels.trellis import Trellis, forward_backward, viterbi
from lipwise.language.automaton import Automaton
from lipwise.language.jsgf import read_grammar
from lipwise.language.ngram import train_ngram
from lipwise.recognizers.sentences.decoder import PAUSE_COST, Balance, Decoder
from lipwise.recognizers.sentences.mixtures import Mixtures, powers
from lipwise.recognizers.sentences.topology import Topology
from lipwise.recognizers.sentences.transcript import PAUSE, Scribe
from lipwise.recognizers.sentences.vocabulary import Vocabulary

# A prefix of another word, a homophone, a doubled unit, and two ways to say one word.
SOUNDS = {"a": [(0,)], "ab": [(0, 1)], "abb": [(0, 1, 1), (2, 1)], "eh": [(0,)], "c": [(2,)]}
TOPOLOGIES = {
    "hmm": Topology.hmm({"a": 2, "b": 1, "c": 3}, quiet=1),
    "ctc": Topology.ctc("abc"),
    "templates": Topology.hmm({"a": 3, "b": 4, "c": 5}, quiet=1, skips=True),
}


def random_model(rng, states=5, components=3, width=4):
    peer = needs.peer("hmmlearn.hmm").GMMHMM(
        states, components, init_params="", params="tmcw", n_iter=1, min_covar=0
    )
    peer.startprob_ = rng.dirichlet(np.ones(states))
    moves = rng.random((states, states)) * (rng.random((states, states)) < 0.5)
    moves += np.eye(states) + np.roll(np.eye(states), 1, 1)
    peer.transmat_ = moves / moves.sum(1, keepdims=True)
    peer.weights_ = rng.dirichlet(np.full(components, 5), states)
    peer.means_ = rng.normal(size=(states, components, width))
    peer.covars_ = rng.uniform(0.5, 2, peer.means_.shape)
    source, target = np.nonzero(peer.transmat_)
    first = np.searchsorted(source, np.arange(states + 1))
    numbers = (each.astype(np.int32) for each in (np.arange(states), first, target))
    chances = np.log(peer.transmat_[source, target]), np.log(peer.startprob_), np.zeros(states)
    own = (each.swapaxes(0, 1).copy() for each in (peer.weights_, peer.means_, peer.covars_))
    return peer, Mixtures(*own), Trellis(*numbers, *chances), source


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_hmmlearn(seed):
    rng = np.random.default_rng(seed)
    peer, mixtures, trellis, source = random_model(rng)
    frames = rng.normal(size=(900, 4)) * 1.3
    scores = mixtures.scores(powers(frames))
    total, path = viterbi(scores, trellis)
    theirs = peer.decode(frames)
    assert total == pytest.approx(theirs[0], rel=1e-6)
    assert (path == theirs[1]).all()
    held = forward_backward(scores, trellis)
    assert held.total == pytest.approx(peer.score(frames), rel=1e-6)
    np.testing.assert_allclose(held.columns, peer.predict_proba(frames), atol=1e-3)

    sums = mixtures.statistics(powers(frames), np.arange(5), held.columns)
    new = mixtures.updated(sums, floor=0, prior=0)
    peer.fit(frames)
    np.testing.assert_allclose(new.weights.T, peer.weights_, atol=1e-3)
    np.testing.assert_allclose(new.means.swapaxes(0, 1), peer.means_, atol=2e-3)
    # hmmlearn measures the spread round the old means.
    spread = (new.variances + (new.means - mixtures.means) ** 2).swapaxes(0, 1)
    np.testing.assert_allclose(spread, peer.covars_, atol=5e-3)
    moves = held.arcs / np.bincount(source, held.arcs)[source]
    np.testing.assert_allclose(moves, peer.transmat_[source, trellis.target], atol=1e-3)


def test_starved_states_stay_finite():
    frames = np.ones((4, 3))  # no spread at all, and most states get nothing
    mixtures = Mixtures.flat(frames, 6).split(np.full(6, 4))
    for _ in range(3):
        sums = mixtures.no_statistics()
        sums[:, :1] = mixtures.statistics(powers(frames), np.array([0]), np.ones((4, 1)))
        mixtures = mixtures.updated(sums, 0.1, 10)
    assert np.isfinite(mixtures.scores(powers(frames * 50))).all()
    np.testing.assert_allclose(mixtures.weights.sum(0), 1)


def test_a_narrow_beam_still_finds_a_path_and_a_short_recording_none():
    topology = TOPOLOGIES["hmm"]
    trellis = Scribe(topology).script([[(2, 0)], [(1,)]]).trellis(topology.moves)
    scores = np.zeros((12, len(topology)), np.float32)
    scores[:, 0] = 50
    assert viterbi(scores, trellis, 1)[0] == viterbi(scores, trellis)[0] > -math.inf
    assert forward_backward(scores, trellis).total > viterbi(scores, trellis)[0]
    assert (
        viterbi(scores[:5], trellis)[0] == forward_backward(scores[:5], trellis).total == -math.inf
    )


@pytest.mark.parametrize("seed", range(4))
def test_ctc_is_pytorchs(seed):
    rng = np.random.default_rng(seed)
    words = [[tuple(rng.integers(3, size=rng.integers(1, 4)).tolist())] for _ in range(4)]
    logits = torch.tensor(rng.normal(size=(30, 4)), dtype=torch.float32, requires_grad=True)
    logs, units = logits.log_softmax(1), torch.tensor([u + 1 for (word,) in words for u in word])
    loss = torch.nn.functional.ctc_loss(logs, units, (30,), (len(units),), reduction="sum")
    loss.backward()
    held = forward_backward(logs.detach().numpy(), Scribe(TOPOLOGIES["ctc"]).script(words).bare)
    assert held.total == pytest.approx(-loss.item(), rel=1e-5)
    np.testing.assert_allclose(logs.detach().exp().numpy() - held.columns, logits.grad, atol=1e-4)


def languages(tmp_path):
    (grammar := tmp_path / "g.jsgf").write_text(
        "#JSGF V1.0; grammar g; public <s> = (/3/ a | /1/ abb) [c] (ab | eh)* | a c c;"
    )
    text = ["a ab c", "abb a", "c c eh", "a ab", "eh abb c"]
    return {
        "loop": Automaton.loop(SOUNDS),
        "trigram": train_ngram([line.split() for line in text]).automaton(),
        "grammar": read_grammar(grammar),
    }


def every_sentence(scores, topology, automaton, balance):
    """The cost of each that fits, by aligning it."""
    scribe, costs = Scribe(topology), {}
    lengths = range(len(scores) // scribe.shortest([(0,)]) + 1)
    for words in itertools.chain(*(itertools.product(SOUNDS, repeat=n) for n in lengths)):
        cost = sentence_cost(automaton, words) + balance.penalty * len(words)
        sounds = [SOUNDS[word] for word in words]
        if cost == math.inf or sum(map(scribe.shortest, sounds)) > len(scores):
            continue
        script = scribe.script(sounds)
        trellis = script.trellis(topology.moves / balance.weight)
        pause = ((script.unit == PAUSE) & (script.state == 0)) * PAUSE_COST
        trellis = trellis._replace(
            start=trellis.start - pause,
            chance=trellis.chance - pause[trellis.target] * (trellis.target != script.source),
            final=trellis.final + topology.moves[script.state, 1] / balance.weight,
        )
        costs[words] = cost - viterbi(scores / balance.weight, trellis)[0]
    return costs


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("language", ["loop", "trigram", "grammar"])
@pytest.mark.parametrize("kind", TOPOLOGIES)
def test_the_decoder_finds_the_best_of_all_sentences(
    kind, language, compiled, tmp_path, monkeypatch
):
    if compiled:
        beam.warm_up()
    else:
        monkeypatch.setattr(beam._ADVANCE, "_compiled", None)
        monkeypatch.setattr(beam._ADVANCE, "_spent", -math.inf)
    topology, automaton = TOPOLOGIES[kind], languages(tmp_path)[language]
    vocabulary = Vocabulary.said([SOUNDS[word] for word in automaton.words])
    decoder, rng = Decoder(topology, vocabulary, automaton), np.random.default_rng(compiled)
    for _ in range(3):
        scores = 8 * rng.normal(size=(4 if kind == "ctc" else 9, len(topology))).astype(np.float32)
        scores -= scores.max(1, keepdims=True)
        balance = Balance(rng.uniform(0.5, 2), rng.uniform(-1, 1), 300)
        costs = every_sentence(scores, topology, automaton, balance)
        paths = list(itertools.islice(decoder.decode(scores, balance).paths(), 8))
        said = [tuple(automaton.words[word] for word in path.said) for path in paths]
        assert paths[0].cost == pytest.approx(min(costs.values()), abs=1e-3)
        assert paths[0].cost == pytest.approx(costs[said[0]], abs=1e-3)
        assert len(set(said)) == len(said) > 1
        assert (np.diff([path.cost for path in paths]) > -1e-6).all()
        assert all(p.cost > costs[words] - 1e-3 for p, words in zip(paths, said, strict=True))


def test_planted_words_get_their_times_and_homophones_share_the_confidence():
    topology, automaton = Topology.hmm({"a": 2, "b": 1, "c": 3}, quiet=2), Automaton.loop(SOUNDS)
    decoder = Decoder(topology, Vocabulary.said(list(SOUNDS.values())), automaton)
    states = np.repeat([0, 1, 5, 6, 7, 0, 1, 2, 3, 0, 1], 300)  # long enough to outgrow the lattice
    readings = decoder.decode(20 * np.eye(len(topology), dtype=np.float32)[states], Balance(1))
    first, second = next(readings.paths()).words
    assert first == (4, 600, 1500)
    assert second[1:] == (2100, 2700)
    assert dict(readings.rivals(first)) == pytest.approx({4: 1}, abs=0.01)
    assert dict(readings.rivals(second)) == pytest.approx({0: 0.5, 3: 0.5}, abs=0.01)
