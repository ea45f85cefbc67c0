"""Term discovery, the correspondence autoencoders and the same-different score."""

import shutil
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score
from voices import RATE, say, spaced, write

import lipwise
from lipwise.corpora import Record, records
from lipwise.errors import DataError, ModelError, UsageError
from lipwise.explore.embedding import Downsampling, Recurrent
from lipwise.explore.terms import labelled_pairs, pairs, terms
from lipwise.jobs.exploring.passages import passages
from lipwise.kernels.distances import unit
from lipwise.kernels.dtw import align
from lipwise.metrics.pairs import separation
from lipwise.nets.correspondence import Autoencoder
from lipwise.presets import BUNDLED_FOLDER
from lipwise.presets.correspondence import FORMS
from lipwise.runtime import Graph
from lipwise.streams.features import Features, Passage
from lipwise.streams.lips import LipOptions
from lipwise.training.export import to_onnx

WORDS = ("salami", "nemo", "kiwi", "worry", "tofu", "halo")
VOICES = {"low": (100, 0.88), "middle": (150, 1.0), "high": (210, 1.15)}


def planted(speakers, utterances, vocabulary=8, rate=50):
    """A passage for each speaker, of three-word utterances, and the word in each of its frames."""
    rng, made, truth = np.random.default_rng(0), [], []
    words = rng.normal(size=(vocabulary, 5, 24))
    for speaker in range(speakers):
        own = words + rng.normal(0, 0.6, words.shape)
        frames, said, spoken = [], [], []
        for _ in range(utterances):
            first = len(said)
            for word in rng.integers(vocabulary, size=3):
                frames.append(own[word].repeat(rng.integers(5, 8, 5) * rate // 50, 0))
                said += [word] * len(frames[-1])
            spoken.append((first, len(said)))
            frames.append(np.zeros((20, 24)))
            said += [-1] * 20
        values = np.concatenate(frames)
        values = unit(values + rng.normal(0, 0.2, values.shape)).astype(np.float32)
        path, strength = Path(f"{speaker}.wav"), np.ones(len(values))
        made.append(Passage(path, values, rate, 0, strength, np.array(spoken), str(speaker)))
        truth.append(np.array(said))
    return made, truth


def word_in(truth, number, first, stop):
    return np.bincount(truth[number][first:stop]).argmax()


@pytest.mark.parametrize(
    ("speakers", "utterances", "rate"), [(3, 12, 50), (2, 15, 25), (1, 40, 50)]
)
def test_pairs_are_of_one_word(speakers, utterances, rate):
    made, truth = planted(speakers, utterances, rate=rate)
    found = pairs(made)
    right = [word_in(truth, *one) == word_in(truth, *other) for one, other in found.stretches]
    assert len(right) > 100
    assert np.mean(right) > 0.85
    assert (np.diff(found.scores) <= 0).all()
    assert (found.across == np.not_equal(*found.stretches[..., 0].T)).all()
    number, first, stop = found.stretches.transpose(2, 0, 1)
    overlap = (number[:, None] == number) & (first[:, None] < stop) & (stop[:, None] > first)
    assert overlap.all(2).sum() == len(right)  # each only with itself


def test_a_speakers_own_pairs_do_not_crowd_out_the_rest():
    assert pairs(planted(2, 40, vocabulary=3)[0]).across.mean() > 0.6


def test_a_long_recording_takes_the_approximate_index():
    made, truth = planted(1, 320, vocabulary=200)
    found = pairs(made).stretches
    assert len(found) > 960
    assert np.mean([word_in(truth, *a) == word_in(truth, *b) for a, b in found]) > 0.85


def test_terms_are_pure_clusters_of_separate_tokens():
    made, truth = planted(2, 20, vocabulary=20)
    tokens = terms(made)
    assert len(tokens) > 60
    assert all(a[0] < b[0] or a[2] <= b[1] for a, b in pairwise(tokens))
    counts = np.zeros((max(token[3] for token in tokens) + 1, 20), int)
    for *place, cluster in tokens:
        counts[cluster, word_in(truth, *place)] += 1
    assert counts.max(1).sum() > 0.9 * len(tokens)
    assert (np.diff(counts.sum(1)) <= 0).all()
    assert counts.sum(1).min() >= 2


def test_nothing_said_twice_gives_no_terms():
    (one,), _ = planted(1, 1)
    (noise,), _ = planted(1, 9)
    values = unit(np.random.default_rng(1).normal(size=noise.values.shape)).astype(np.float32)
    silent = one._replace(utterances=np.empty((0, 2), int))
    for made in ([], [one], [one, one], [silent], [noise._replace(values=values)]):
        assert not len(pairs(made).scores)
        assert terms(made) == []


def test_labelled_pairs_prefer_other_speakers():
    (one,), _ = planted(1, 1)
    made = [one._replace(speaker="b" if k % 8 == 0 else "a") for k in range(81)]
    labels = [*("xyz"[k % 3] for k in range(80)), "once"]
    found = labelled_pairs(made, np.array([(k, 0, 9) for k in range(81)]), labels, 1)
    assert all(a != b and labels[a] == labels[b] for a, b in found.stretches[..., 0])
    assert found.across.mean() > 0.5  # of all such pairs, a fifth are


@pytest.mark.parametrize("arch", ["residual", "published"])
@pytest.mark.parametrize("form", list(FORMS))
@torch.no_grad()
def test_graphs_match_pytorch(form, arch):
    torch.manual_seed(0)
    network = Autoencoder(7, FORMS[form][arch])
    for weight in network.parameters():
        weight += 0.02 * torch.randn_like(weight)
    example = np.zeros((1, 3, 7), np.float32)
    graph = Graph(to_onnx(network.front(), example, batched=network.recurrent))
    for count, length in ((1, 1), (5, 2), (2, 31), (3, 120)):
        frames = torch.randn(count if network.recurrent else 1, length + 4, 7)
        wanted = network.encoder(frames, torch.full((len(frames),), float(length)))
        wanted = wanted.flatten(1) if network.recurrent else wanted[:, :length]
        np.testing.assert_allclose(graph(frames[:, :length].numpy())[0], wanted, atol=1e-4)


@torch.no_grad()
def test_residual_encoders_start_as_their_base():
    values, spans = planted(1, 1)[0][0].values, np.array([[0, 7], [3, 40]])
    frames, words = (Autoencoder(24, FORMS[form]["residual"]).front() for form in FORMS)
    np.testing.assert_allclose(unit(frames(torch.tensor(values)).numpy()), values, atol=1e-6)
    embedded = Recurrent(lambda given: [words(torch.tensor(given)).numpy()])(values, spans)
    np.testing.assert_allclose(embedded, Downsampling()(values, spans), atol=1e-5)


def test_separation():
    same = np.array([1, 0, 1, 0, 0, 1], bool)
    across = np.array([0, 1, 1, 0, 1, 1], bool)
    found = separation(np.arange(6.0), same, across)
    assert found == pytest.approx(((1 + 2 / 3 + 3 / 6) / 3, 2 / 3, (2 / 3 + 3 / 6) / 2))
    assert separation(np.zeros(6), same, ~same)[1:] == (0, None)


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    """A manifest of the words in one recording for each voice."""
    folder, rows = tmp_path_factory.mktemp("spoken"), ["path,start,end,text,speaker"]
    for name, voice in VOICES.items():
        said = np.random.default_rng(voice[0]).permutation(WORDS * 4)
        sound, times = spaced([say(word, k, *voice) for k, word in enumerate(said)], noise=3e-3)
        write(folder / "sound" / f"{name}.wav", sound)
        for word, (start, end) in zip(said, times, strict=True):
            rows.append(f"sound/{name}.wav,{start:.2f},{end:.2f},{word},{name}")
    (folder / "words.csv").write_text("\n".join(rows))
    return folder / "words.csv"


@pytest.fixture(scope="module")
def learned(spoken):
    out = spoken.parent / "frames.lipwise"
    return lipwise.embed(spoken.parent / "sound", out, features="mfcc", epochs=3)


def robust(data, features, by):
    return lipwise.same_different(data, features=features, by=by).figures[2].value


@pytest.mark.parametrize("by", ["dtw", "downsampling"])
def test_same_different_matches_scikit_learn(spoken, by, monkeypatch):
    monkeypatch.setattr("lipwise.jobs.exploring.same_different._BLOCK", 7)
    found = records(spoken)[::3]
    tokens = [p.values for p in passages(found, Features.named("mfcc", "voice"), LipOptions())]

    def distance(*both):
        one, other = (Downsampling()(each, np.array([[0, len(each)]]))[0] for each in both)
        return align(*both, distance="cosine").distance if by == "dtw" else 1 - one @ other

    same = [one.text == other.text for one, other in combinations(found, 2)]
    wanted = average_precision_score(same, [-distance(*both) for both in combinations(tokens, 2)])
    scored = lipwise.same_different(found, features="mfcc", by=by)
    assert (scored.tokens, scored.same_pairs) == (24, sum(same))
    assert 0.2 < wanted < 0.99
    assert scored.figures[0].value == pytest.approx(wanted, abs=1e-4)


def test_same_different_filters_and_refuses(spoken):
    found = records(spoken)
    scored = lipwise.same_different(found[:24], features="mfcc", min_letters=5)
    assert (scored.tokens, len(scored.figures)) == (8, 2)  # one speaker has no robust score
    assert "5 letters" in scored.figures[0].convention
    with pytest.raises(DataError, match="lower --min-seconds"):
        lipwise.same_different(spoken, min_seconds=3)
    with pytest.raises(DataError, match="at most 10,000"):
        lipwise.same_different(found * 139)
    with pytest.raises(DataError, match="too long for a word"):
        lipwise.same_different([Record(found[0].path, "all")] * 2, features="mfcc")
    with pytest.raises(UsageError, match="no recurrent embedding"):
        lipwise.same_different(spoken, by="recurrent")


def test_frames_learnt_with_no_labels_gain_across_speakers(spoken, learned):
    assert robust(spoken, learned, "downsampling") > robust(spoken, "mfcc", "downsampling") + 0.02
    (run,) = learned.description["training"]
    assert (run["form"], run["base"], run["labelled"]) == ("frame", "mfcc", False)
    assert str(spoken.parent) not in str(learned.description)


def test_words_are_learnt_over_learned_frames(spoken, learned, tmp_path):
    options = {"features": learned, "labelled": True, "epochs": 2}
    both = lipwise.embed(spoken, tmp_path / "both.lipwise", form="recurrent", **options)
    assert [run["form"] for run in both.description["training"]] == ["frame", "recurrent"]
    assert Features.load(both.path).identity == Features.load(learned.path).identity
    assert robust(spoken, both, "recurrent") > robust(spoken, both, "downsampling")
    with pytest.raises(UsageError, match="only --form recurrent can build on it"):
        lipwise.embed(spoken, tmp_path / "again.lipwise", **options)


def test_the_published_bottleneck_and_the_seed(spoken, tmp_path):
    options = {"arch": "published", "features": "mfcc", "labelled": True, "epochs": 1}
    made = [lipwise.embed(records(spoken)[::2], tmp_path / name, **options) for name in "ab"]
    assert made[0].description["width"] == 13
    assert Features.load(made[0].path).identity == Features.load(made[1].path).identity


def test_embed_refuses(spoken, learned, tmp_path):
    out, model = tmp_path / "out.lipwise", tmp_path / "model.lipwise"
    with pytest.raises(DataError, match="holds no speech"):
        lipwise.embed(write(tmp_path / "silence.wav", np.zeros(RATE)), out)
    with pytest.raises(DataError, match="gave 0 pairs"):
        lipwise.embed(write(tmp_path / "word.wav", spaced([say("salami")])[0]), out)
    with pytest.raises(UsageError, match="minutes is 0"):
        lipwise.embed(spoken, out, minutes=0)
    assert not out.exists()
    shutil.copy(BUNDLED_FOLDER / "voice-encoder.lipwise", model)
    with pytest.raises(UsageError, match="holds no features"):
        lipwise.embed(spoken, model)
    shutil.copy(learned, out)
    with pytest.raises(DataError, match="raise --minutes"):
        lipwise.embed(spoken, out, labelled=True, minutes=0.02)
    assert out.read_bytes() == learned.path.read_bytes()
    with pytest.raises(ModelError, match="give it as --features"):
        lipwise.load(learned)


def test_scoring_needs_no_pytorch_and_names_a_bad_row(spoken, learned, cli):
    manifest = spoken.with_name("one-missing.csv")
    manifest.write_text(spoken.read_text() + "\nmissing.wav,0,1,kiwi,low")
    options = ("--features", learned.path, "--by", "downsampling", "--json")
    done = cli("same-different", manifest, *options, without=("torch", "onnx"))
    assert (done.code, "missing.wav" in done.err) == (1, True)
    assert [line["tokens"] for line in done.json] == [72] * 3
    assert done.json[2]["value"] == pytest.approx(robust(spoken, learned, "downsampling"))
