"""The frames that search and discovery compare, and their downsampling."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import resample
from voices import RATE, say, spaced, write

from lipwise.corpora import Record
from lipwise.errors import ModelError, UsageError
from lipwise.explore.embedding import Downsampling
from lipwise.jobs.exploring.passages import chosen_features, passages
from lipwise.presets import BUNDLED_FOLDER
from lipwise.streams.features import Features
from lipwise.streams.lips import LipOptions


def sliced(frames, points):
    return frames.repeat(points, 0).reshape(points, len(frames), -1).mean(1)


def interpolated(frames, points):
    at = np.linspace(0, len(frames) - 1, points)
    return np.transpose([np.interp(at, np.arange(len(frames)), column) for column in frames.T])


@pytest.mark.parametrize("points", [1, 5, 10])
@pytest.mark.parametrize(
    ("method", "peer"), [("slices", sliced), ("linear", interpolated), ("fourier", resample)]
)
def test_downsampling_matches_its_peer(method, peer, points):
    values = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
    lengths = (37, 1, 10, 2, 5, 4, 11, 10, 9, 20)
    spans = np.array([(first, first + length) for first, length in enumerate(lengths)])
    for found, (first, stop) in zip(
        Downsampling(points, method)(values, spans), spans, strict=True
    ):
        wanted = peer(values[first:stop], points).ravel()
        np.testing.assert_allclose(found, wanted / np.linalg.norm(wanted), atol=1e-5)


def test_a_stretch_of_zeros_stays_zero():
    assert not Downsampling()(np.zeros((5, 3), np.float32), np.array([[0, 5]])).any()


def tiny(folder):
    """A wav2vec 2.0 with random weights, whose frames depend on their own sound above all."""
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "conv_dim": (8,) * 7}
    config = transformers.Wav2Vec2Config(
        num_hidden_layers=3,
        num_attention_heads=2,
        num_conv_pos_embeddings=2,
        num_conv_pos_embedding_groups=2,
        **sizes,
    )
    transformers.Wav2Vec2Model(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def wav2vec(tmp_path_factory):
    return tiny(tmp_path_factory.mktemp("wav2vec"))


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    """Longer than a piece that is worked on at a time."""
    sound, times = spaced([say(word) for word in ("salami", "nemo", "kiwi")] * 5, gap=2.2)
    return write(tmp_path_factory.mktemp("talk") / "talk.wav", sound), len(sound) / RATE, times


def passage(features, path, start=None, end=None):
    (found,) = passages([Record(path, start=start, end=end)], features, LipOptions())
    return found


@pytest.mark.parametrize(("name", "rate"), [("encoder", 50), ("mfcc", 100), ("wav2vec", 50)])
def test_features(name, rate, talk, request, tmp_path):
    path, seconds, times = talk
    features = Features.named(request.getfixturevalue(name) if name == "wav2vec" else name, "voice")
    whole = passage(features, path)
    assert (whole.rate, whole.values.shape[1]) == (rate, features.width)
    assert len(whole.values) == pytest.approx(seconds * rate, abs=1)
    np.testing.assert_allclose(np.linalg.norm(whole.values, axis=1), 1, atol=1e-4)
    np.testing.assert_allclose(whole.utterances / rate, times, atol=0.15)

    features.save(tmp_path / "saved.lipwise")
    for copy in (Features.load(tmp_path / "saved.lipwise"), pickle.loads(pickle.dumps(features))):
        assert copy.identity == features.identity
        part = passage(copy, path, 38.5, 41.5)
        assert (part.seconds(0), len(part.values)) == (38.5, 3 * rate)
        np.testing.assert_allclose(part.values, whole.values[part.first :][: 3 * rate], atol=2e-3)


@pytest.mark.parametrize("samples", [160, 480, 16_000, 16_160])
def test_pretrained_frames_cover_the_sound(wav2vec, samples):
    encoder = Features.named(wav2vec, "voice").front.encoders["voice"]
    sound = np.random.default_rng(0).normal(size=(samples // 160, 160)).astype(np.float32)
    assert encoder(sound).shape == (-(-samples // 320), 16)


def test_pretrained_frames_are_on_time(wav2vec, tmp_path):
    sound = np.zeros(20 * RATE)
    for second in (1, 17):
        sound[second * RATE + 120 :][:80] = np.random.default_rng(0).normal(0, 0.2, 80)
    values = passage(Features.named(wav2vec, "voice"), write(tmp_path / "clicks.wav", sound)).values
    for frame in (50, 850):
        change = np.linalg.norm(values[frame - 10 : frame + 11] - values[frame - 20], axis=1)
        assert change.argmax() == 10


def test_layers_by_name(wav2vec, talk):
    usual, second, last = (Features.named(wav2vec + at, "voice") for at in ("", "@2", "@3"))
    assert usual.identity == second.identity != last.identity
    assert not np.allclose(*(passage(f, talk[0], 2, 3).values for f in (second, last)), atol=1e-3)
    for layer in (0, 4):
        with pytest.raises(ModelError, match="its layers are 1 to 3"):
            Features.named(f"{wav2vec}@{layer}", "voice")


def test_wrong_features_are_refused(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(ModelError, match="does not turn a waveform"):
        Features.named(tmp_path, "voice")
    with pytest.raises(ModelError, match="holds no features"):
        Features.named(BUNDLED_FOLDER / "voice-encoder.lipwise", "voice")
    with pytest.raises(ModelError, match="damaged"):
        Features.named(tmp_path / "config.json", "voice")
    with pytest.raises(UsageError, match="try encoder, mfcc"):
        Features.named("plp", "voice")
    with pytest.raises(UsageError, match="are for voice, not lips"):
        chosen_features("mfcc", "lips", [Record(Path("clip.mp4"))])
