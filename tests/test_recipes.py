"""Settings, recipes and streams of `train`, and comparing designs."""

import csv
import math

import numpy as np
import pytest
import torch
import voices
from clips import WORDS, same_weights, weights
from PIL import Image
from torch import nn

import lipwise
from lipwise import nets
from lipwise.demo import Take, film
from lipwise.errors import DataError, ModelError, UsageError
from lipwise.jobs.training.compare import _designs
from lipwise.metrics.accuracy import accuracy_over
from lipwise.presets import design
from lipwise.training import augment, words


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def talkies(talker, tmp_path_factory):
    """The drawn talker's videos, with a synthetic voice."""
    root = tmp_path_factory.mktemp("talkies")
    for seed, video in enumerate(sorted(talker.glob("*/*/*.mp4"))):
        path = root / video.relative_to(talker).with_suffix(".mkv")
        path.parent.mkdir(parents=True, exist_ok=True)
        voices.write(path, voices.spaced([voices.say(video.parent.name, seed)])[0], video=video)
    return root


@pytest.fixture(scope="module")
def hearer(talkies):
    return lipwise.train(talkies / "train", talkies / "voice.lipwise", use="voice", epochs=60)


def test_toml_and_options_give_the_same_design(cli, pair, tmp_path):
    file = tmp_path / "mine.toml"
    file.write_bytes(
        '\ufeffPreset = "lean"\r\n[Architecture]\r\nwidth = 32\r\ndilations = [1, 2]\r\n'
        'attention = "SE"\r\n[recipe]\r\nname = "chapter4"\r\ntime-mask = 2\r\n'.encode()
    )
    typed = ["width=32", "dilations=1,2", "attention=se", "time_mask=2"]
    options = [word for setting in typed for word in ("--set", setting)]
    out = tmp_path / "a.lipwise"
    cli("train", pair, "--out", out, "--epochs", 2, "--recipe", "chapter4", *options)
    model = lipwise.train(pair, tmp_path / "b.lipwise", arch=file, epochs=2)
    assert same_weights(model, lipwise.load(out))
    assert (model.description["arch"], model.description["architecture"]["width"]) == ("mine", 32)
    for text, cause in (("width = wide", "is not TOML"), ("[recipe]\nrat = 1", "try rate")):
        file.write_text(text)
        with pytest.raises(UsageError, match=f"mine.toml: .*{cause}"):
            design(file)


@pytest.mark.parametrize(
    ("name", "rate", "optimizer"),
    [("chapter3", 3e-4, "adamw"), ("chapter4", 5e-4, "adamw"), ("chapter5", 0.02, "sgd")],
)
def test_thesis_recipes_set_the_rate_once_an_epoch(name, rate, optimizer, pair, tmp_path):
    curves, settings = tmp_path / "curves.csv", {"recipe": name, "batch": 2}
    model = lipwise.train(pair, tmp_path / "m.lipwise", settings=settings, epochs=4, curves=curves)
    assert model.description["training"]["recipe"]["optimizer"] == optimizer
    assert model.description["training"]["steps"] > 4
    assert [float(row["epoch"]) for row in rows(curves)] == [1, 2, 3, 4]
    due = [rate * (1 + math.cos(math.pi * epoch / 4)) / 2 for epoch in range(4)]
    np.testing.assert_allclose([float(row["rate"]) for row in rows(curves)], due, rtol=1e-5)


def test_curves_never_replace_another_file(pair, tmp_path):
    (tmp_path / "list.csv").write_text("path,text\n")
    with pytest.raises(UsageError, match="holds no curves"):
        lipwise.train(pair, tmp_path / "m.lipwise", curves=tmp_path / "list.csv")


@pytest.mark.parametrize(
    ("settings", "due"),
    [
        ({}, [1, 1, 1, 1]),
        ({"dropout_until": 0.25}, [1, 0, 0, 0]),
        ({"dropout_from": 0.75}, [0, 0, 0, 1]),
    ],
)
def test_dropout_follows_its_schedule_in_a_users_own_parts(settings, due, pair, clip, tmp_path):
    dropped = []

    class Mine(nn.Sequential):
        def forward(self, x):
            if self.training:
                dropped.append(int((self[1](torch.ones(999)) == 0).any()))
            return super().forward(x)

    def trunk(stem, spec):
        return nn.Sequential(nn.Flatten(), nn.Linear(stem.channels * math.prod(stem.size), 8))

    nets.register("trunk", "flat", trunk)
    nets.register("temporal", "mine", lambda n, spec: Mine(nn.Conv2d(n, 6, 1), nn.Dropout(0.5)))
    arch = "lean trunk=flat temporal=mine"
    model = lipwise.train(pair, tmp_path / "m.lipwise", arch=arch, settings=settings, epochs=4)
    assert dropped == due
    assert model.read(clip, closed=True).text in ("no", "yes")
    with pytest.raises(UsageError, match="choose another name"):
        nets.register("trunk", "resnet18", trunk)


def test_learns_the_voice(hearer, talkies, tmp_path):
    assert hearer.evaluate(talkies / "test", closed=True).accuracy.share > 0.8
    said = ["yes", "help me", "no", "water"]
    sound, times = voices.spaced([voices.say(word, 99) for word in said], gap=0.8)
    voices.write(tmp_path / "long.wav", sound / 20)
    reading = hearer.read(tmp_path / "long.wav", closed=True)
    assert [word.text for word in reading.words] == said
    np.testing.assert_allclose([(word.start, word.end) for word in reading.words], times, atol=0.15)
    listener = hearer.listen(closed=True)
    heard = listener.push_sound(sound.astype("f4"), voices.RATE) + listener.finish()
    assert [utterance.text for utterance in heard] == said
    voices.write(tmp_path / "quiet.wav", np.zeros(16_000))
    assert hearer.read(tmp_path / "quiet.wav").unknown[0].reason == "silence"


def test_sound_alone_is_learnt_by_voice_in_the_given_noise(tmp_path, monkeypatch):
    for seed, word in enumerate(["no", "yes"] * 3):
        (tmp_path / "data" / word).mkdir(parents=True, exist_ok=True)
        voices.write(tmp_path / "data" / word / f"{seed}.wav", voices.say(word, seed))
    voices.write(tmp_path / "hum.wav", np.sin(np.arange(48_000) * 2 * np.pi / 16) / 2)
    mix, seen = augment.in_noise, []

    def spy(sound, noise, decibels):
        mixed = mix(sound, noise, decibels)
        parts = np.stack([augment.levelled(each).ravel() for each in (sound, noise)], 1)
        own, other = np.linalg.lstsq(parts, mixed.ravel())[0]
        hertz = np.abs(np.fft.rfft(noise.ravel())).argmax() * 16_000 / noise.size
        seen.append((round(20 * np.log10(own / other)), round(hertz)))
        return mixed

    monkeypatch.setattr(augment, "in_noise", spy)
    out, noise = tmp_path / "m.lipwise", tmp_path / "hum.wav"
    assert lipwise.train(tmp_path / "data", out, noise=noise, epochs=12).stream == "voice"
    assert set(seen) == {(level, 1000) for level in (-5, 0, 5, 10, 15, 20)}


def test_a_narrow_waveform_network_trains(cli, talkies, tmp_path):
    """In a process of its own, since oneDNN can crash on its skip paths."""
    arch, out = "lean use=voice voice=resnet18-1d width=24", tmp_path / "m.lipwise"
    assert cli("train", talkies / "train", "--arch", arch, "--epochs", 3, "--out", out).code == 0


def test_one_network_reads_both_streams_or_either(talkies, talker, tmp_path):
    model = lipwise.train(talkies / "train", tmp_path / "m.lipwise", use="both", epochs=100)
    for use in ("both", "lips", "voice"):
        assert model.evaluate(talkies / "test", closed=True, use=use).accuracy.share > 0.8
    assert model.evaluate(talker / "test", closed=True).accuracy.share > 0.8  # these have no sound


def test_a_student_learns_from_its_teacher_alone(hearer, talkies, tmp_path):
    """Its own labels are wrong, and its teacher hears where it only sees."""
    videos = sorted(talkies.glob("train/*/*.mkv"))
    lines = [f"{video},{WORDS[k % 4]}" for k, video in enumerate(videos)]
    (tmp_path / "wrong.csv").write_text("\n".join(["path,text", *lines]))
    student = lipwise.train(
        tmp_path / "wrong.csv",
        tmp_path / "m.lipwise",
        val=talkies / "train",
        teacher=hearer.path,
        settings={"distillation": 1, "babble": "none"},
        epochs=60,
    )
    assert student.stream == "lips"
    assert student.evaluate(talkies / "test", closed=True).accuracy.share > 0.8


def test_a_teachers_lips_do_not_time_a_students_words(model, hearer, talkies, tmp_path):
    options = {"use": "voice", "teacher": model.path, "epochs": 1}
    student = lipwise.train(talkies / "train", tmp_path / "m.lipwise", **options)
    lengths = (each.reader.classifier.lengths[:, 0] for each in (student, hearer))
    np.testing.assert_allclose(*lengths, atol=0.1)


def test_an_unfit_teacher_or_base_is_refused(model, pair, tmp_path):
    out = tmp_path / "m.lipwise"
    with pytest.raises(UsageError, match="do not fit this network"):
        lipwise.train(pair, out, init=model.path, settings={"width": 64})
    lipwise.teach(pair, tmp_path / "taught.lipwise")
    with pytest.raises(ModelError, match="no trained network"):
        lipwise.train(pair, out, teacher=tmp_path / "taught.lipwise")
    (pair / "no").rename(pair / "never")
    with pytest.raises(DataError, match="does not know 'never'"):
        lipwise.train(pair, out, teacher=model.path)


def test_naming_its_preset_keeps_the_settings_of_a_base(pair, tmp_path):
    base = lipwise.train(pair, tmp_path / "a.lipwise", arch="lean causal=true", epochs=1)
    options = {"init": base.path, "arch": "lean dropout=0.2", "epochs": 1}
    tuned = lipwise.train(pair, tmp_path / "b.lipwise", **options).description["architecture"]
    assert (tuned["causal"], tuned["dropout"]) == (True, 0.2)


def test_the_boundary_says_which_word_is_meant(tmp_path, monkeypatch):
    said = list(np.random.default_rng(0).permutation(["no", "water", "yes"] * 8))
    times = film(said, tmp_path / "long.mp4", Take(pause=0.1))
    lines = [f"long.mp4,{word},{a},{b}" for word, (a, b) in zip(said, times, strict=True)]
    (tmp_path / "list.csv").write_text("\n".join(["path,text,start,end", *lines]))
    loss, gaps = words.training_loss, []

    def spy(scores, batch, *others, **options):
        gaps.append((batch.inputs["boundary"] - batch.cover).abs().max())
        return loss(scores, batch, *others, **options)

    monkeypatch.setattr(words, "training_loss", spy)
    out = tmp_path / "m.lipwise"
    model = lipwise.train(tmp_path / "list.csv", out, arch="lean boundary=true", epochs=40)
    assert max(gaps) == 0
    assert model.evaluate(tmp_path / "list.csv", closed=True).accuracy.share > 0.9


def test_a_hypercomplex_model_is_small_and_can_be_fine_tuned(model, talker, tmp_path):
    arch = "lean hypercomplex=8 hypercomplex_parts=stem,trunk,temporal"
    small = lipwise.train(talker / "train", tmp_path / "m.lipwise", arch=arch, epochs=80)
    assert small.evaluate(talker / "test", closed=True).accuracy.share > 0.8
    assert small.path.stat().st_size < model.path.stat().st_size / 3
    assert "head.temporal.layers.0.expand.F" not in weights(small)
    tuned = lipwise.train(talker / "train", tmp_path / "n.lipwise", init=small.path, epochs=1)
    assert tuned.evaluate(talker / "test", closed=True).accuracy.share > 0.8


def test_compare_only_times_without_data(cli, tmp_path):
    small = [f"--set={each}" for each in ("stem=folded", "trunk=lean", "features=16")]
    done = cli("compare", "--arch", "Table-6.6", *small, "--set=width=16", "--json", cwd=tmp_path)
    assert [row["name"].split()[-1] for row in done.json][1::3] == ["dropout=0.05", "dropout=0.25"]
    assert all(row["int8_ms"] > 0 and row["accuracy"] is None for row in done.json)
    assert len(rows(tmp_path / "lipwise-compare" / "comparison.csv")) == 5
    with pytest.raises(UsageError, match="try table-6"):
        lipwise.compare("table-6.3")
    with pytest.raises(UsageError, match="how they see lips"):
        lipwise.compare(["lean", "lean stem=b"], settings={"use": "voice"}, out=tmp_path)
    with pytest.raises(UsageError, match="lean hypercomplex=5: "):
        lipwise.compare(["lean", "lean hypercomplex=5"], tmp_path / "not there")


def test_compare_keeps_what_its_rows_are_named_after(tmp_path):
    late = _designs(["table-6.7"], {"recipe": "lean", "dropout": 0.5})[-1]
    assert late.name == "mobilenetv4-star dropout=0.1 dropout_from=0.75"
    assert (late.recipe.optimizer, late.recipe.dropout_from) == ("muon", 0.75)
    assert late.architecture.dropout == 0.1
    with pytest.raises(UsageError, match="resnet18b-plain and mobilenetv2-plain the same"):
        lipwise.compare("table-5.1", settings={"trunk": "lean"})
    files = [tmp_path / f"{width}" / "net.toml" for width in (16, 32)]
    for file in files:
        file.parent.mkdir()
        file.write_text(f"width = {file.parent.name}")
    assert [each.name for each in _designs(files, {})] == list(map(str, files))


def test_compare_checks_its_test_data_first(pair, clip, tmp_path):
    with pytest.raises(DataError, match="has no label"):
        lipwise.compare("lean", pair, test=clip, out=tmp_path, epochs=1)
    assert not (tmp_path / "models").exists()


def test_compare_trains_each_seed_once(talker, tmp_path):
    (tmp_path / "=slim.toml").write_text("width = 16\nrate = 1e-7")

    def compare():
        archs, options = ["lean", tmp_path / "=slim.toml"], {"seeds": 2, "epochs": 30}
        return lipwise.compare(
            archs, talker / "train", test=talker / "test", out=tmp_path, **options
        )

    lean, slim = compare()
    assert (lean.runs, lean.parameters) == (2, 409_220)
    assert slim.accuracy < lean.accuracy
    assert slim.low < slim.accuracy < slim.high
    assert [row["name"] for row in rows(tmp_path / "comparison.csv")] == ["lean", "'=slim"]
    assert Image.open(tmp_path / "comparison.png").width > 1000
    made = {path: path.stat().st_mtime_ns for path in (tmp_path / "models").iterdir()}
    assert compare()[1].accuracy == slim.accuracy
    assert len(made) == 4
    assert made == {path: path.stat().st_mtime_ns for path in (tmp_path / "models").iterdir()}


def test_interval_over_runs():
    wide = accuracy_over([(8000, 10_000), (8500, 10_000), (9000, 10_000)])
    assert wide == pytest.approx((0.85, 0.7258, 0.9742), abs=1e-4)
    assert accuracy_over([(8, 10)] * 3) == pytest.approx((0.8, 0.4902, 0.9433), abs=1e-4)
