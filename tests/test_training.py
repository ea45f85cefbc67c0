"""Training from folders and manifests: repeatable, resumable, and never harmful."""

import shutil
import time

import numpy as np
import pytest
from clips import WORDS, same_weights, weights

import lipwise
from lipwise.demo import Take, film
from lipwise.errors import DataError, ModelError, StorageError, UsageError
from lipwise.training import loop, packaging


def test_learns_a_folder_of_words(model, talker):
    assert model.labels == WORDS
    assert model.evaluate(talker / "test").accuracy.share == 1
    about = model.description
    assert (about["training"]["examples"], about["validation"]["examples"]) == (20, 4)
    assert about["precision"] == "int8"
    assert str(talker).encode() not in model.path.read_bytes()


def test_float_is_kept_when_int8_costs_accuracy(talker, tmp_path, monkeypatch):
    quantise = packaging.to_int8

    def badly(graph, samples):
        return quantise(
            graph, [sample * 0 if sample.dtype == "u1" else sample * 1e4 for sample in samples]
        )

    monkeypatch.setattr(packaging, "to_int8", badly)
    about = lipwise.train(talker / "train", tmp_path / "m.lipwise", epochs=30).description
    assert about["validation"]["accuracy"]["int8"] < about["validation"]["accuracy"]["float32"]
    assert about["precision"] == "float32"


@pytest.mark.parametrize(("pause", "connected"), [(0.7, False), (0.02, True)])
def test_learns_from_spans_of_one_recording(pause, connected, tmp_path):
    said = list(np.random.default_rng(0).permutation(["no", "water", "yes"] * 12))
    times = film(said, tmp_path / "long.mp4", Take(pause=pause))
    rows = [
        f"long.mp4,{word},{start},{end}" for word, (start, end) in zip(said, times, strict=True)
    ]
    (tmp_path / "list.csv").write_text("\n".join(["path,text,start,end", *rows]))
    model = lipwise.train(tmp_path / "list.csv", tmp_path / "m.lipwise", epochs=60)
    assert model.description["manner"]["connected"] == connected
    fresh = film(
        ["yes", "no", "water", "no"], tmp_path / "new.mp4", Take(pause=pause, speed=1.05, offset=9)
    )
    reading = model.read(tmp_path / "new.mp4")
    assert reading.text == "yes no water no"
    np.testing.assert_allclose([(word.start, word.end) for word in reading.words], fresh, atol=0.2)


def test_validation_takes_whole_recordings(tmp_path):
    rows = []
    for seed in range(4):
        times = film(["no", "yes"] * 2, tmp_path / f"{seed}.mp4", Take.random(seed))
        rows += [
            f"{seed}.mp4,{w},{a},{b}" for w, (a, b) in zip(["no", "yes"] * 2, times, strict=True)
        ]
    (tmp_path / "list.csv").write_text("\n".join(["path,text,start,end", *rows]))
    model = lipwise.train(tmp_path / "list.csv", tmp_path / "m.lipwise", epochs=1)
    assert model.description["validation"]["examples"] == 4


def test_seed_decides_the_result(pair, tmp_path):
    first, again, other = (
        lipwise.train(pair, tmp_path / f"{name}.lipwise", epochs=3, seed=seed)
        for name, seed in (("a", 5), ("b", 5), ("c", 6))
    )
    assert first.path.read_bytes() == again.path.read_bytes()
    assert not same_weights(first, other)


def test_interrupted_run_spares_the_old_model_and_resumes(model, pair, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SAVE_EVERY", 0)
    out = shutil.copy(model.path, tmp_path / "m.lipwise")

    def interrupt(progress):
        if progress.stage == "Training" and progress.done > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        lipwise.train(pair, out, epochs=12, progress=interrupt)
    assert out.read_bytes() == model.path.read_bytes()

    (checkpoint,) = tmp_path.glob("*.checkpoint")
    whole = checkpoint.read_bytes()
    checkpoint.write_bytes(whole[:1000])
    with pytest.raises(ModelError, match="delete it"):
        lipwise.train(pair, out, epochs=12)
    checkpoint.write_bytes(whole)

    updates = []
    resumed = lipwise.train(pair, out, epochs=12, progress=updates.append)
    assert any("Resuming" in update.note for update in updates)
    assert sum(update.seconds_left is not None for update in updates) < 12
    assert same_weights(resumed, lipwise.train(pair, tmp_path / "whole.lipwise", epochs=12))
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "m.lipwise",
        "pair",
        "whole.lipwise",
    ]


def test_schedule_fits_itself_to_the_minutes(pair, tmp_path, monkeypatch):
    """On a clock that moves two seconds for each training step."""
    now, done = [0.0], []
    monkeypatch.setattr(time, "monotonic", lambda: now[0])

    def tick(progress):
        if progress.stage == "Training":
            done.append(progress.done)

    step = loop._step
    monkeypatch.setattr(loop, "_step", lambda *args: (step(*args), now.append(now.pop() + 2)))
    lipwise.train(pair, tmp_path / "m.lipwise", minutes=1, progress=tick)
    assert 45 < now[0] <= 60
    np.testing.assert_allclose(done, np.linspace(0, 1, len(done) + 1)[1:], atol=0.06)


def test_run_starved_of_time_warns_and_spares_a_better_model(model, talker, tmp_path, monkeypatch):
    monkeypatch.setattr(packaging, "seconds_needed", lambda *_: 1000)
    out, updates = shutil.copy(model.path, tmp_path / "m.lipwise"), []
    with pytest.raises(DataError, match="kept as it was"):
        lipwise.train(talker / "train", out, minutes=5)
    assert out.read_bytes() == model.path.read_bytes()
    lipwise.train(talker / "train", tmp_path / "new.lipwise", minutes=5, progress=updates.append)
    assert any(update.notice and "weak" in update.note for update in updates)


def test_too_few_minutes_to_crop(tmp_path):
    for seed in range(4):
        film("fresh", tmp_path / "data" / str(seed % 2) / f"{seed}.mp4", Take.random(900 + seed))
    with pytest.raises(DataError, match="raise --minutes"):
        lipwise.train(tmp_path / "data", tmp_path / "m.lipwise", minutes=1e-6)


def test_fine_tuning_to_new_words(model, talker, pair, tmp_path):
    for seed in range(4):
        film("pain", pair / "pain" / f"{seed}.mp4", Take.random(100 + seed))
    tuned = lipwise.train(pair, tmp_path / "m.lipwise", init=model.path, epochs=40, strip=True)
    film("pain", tmp_path / "new.mp4")
    assert tuned.labels == ("no", "pain", "yes")
    assert tuned.read(tmp_path / "new.mp4", closed=True).text == "pain"
    assert tuned.read(talker / "test" / "yes" / "0.mp4").text == "yes"
    with pytest.raises(ModelError, match="stripped"):
        lipwise.train(pair, tmp_path / "n.lipwise", init=tuned.path)


def test_fine_tuning_starts_from_the_base(model, pair, tmp_path):
    tuned = lipwise.train(pair, tmp_path / "m.lipwise", init=model.path, epochs=1)
    rows = [WORDS.index("no"), WORDS.index("yes")]
    old, new = weights(model), weights(tuned)
    np.testing.assert_allclose(new["classifier.weight"], old["classifier.weight"][rows], atol=1e-3)
    np.testing.assert_allclose(new["front.stem.0.weight"], old["front.stem.0.weight"], atol=1e-3)


def test_a_thesis_network_trains_and_reads(pair, clip, tmp_path):
    model = lipwise.train(pair, tmp_path / "m.lipwise", arch="mobilenetv4-star-eca", epochs=1)
    assert model.read(clip, closed=True).text in ("no", "yes")


def test_bad_examples_are_listed_and_skipped(cli, pair, tmp_path):
    (pair / "no" / "broken.mp4").write_bytes(b"not a video")
    done = cli("train", pair, "--out", tmp_path / "m.lipwise", "--epochs", 1, "--json")
    assert (done.code, done.json[0]["labels"]) == (0, ["no", "yes"])
    assert f"Skipped {pair}/no/broken.mp4" in done.err


def test_unusable_data_leaves_the_old_model(model, pair, tmp_path):
    out = shutil.copy(model.path, tmp_path / "m.lipwise")
    for take in (pair / "no").iterdir():
        take.write_bytes(b"not a video")
    with pytest.raises(DataError, match="no example of 'no'"):
        lipwise.train(pair, out)
    for take in (pair / "no").iterdir():
        take.unlink()
    with pytest.raises(DataError, match="no: holds no clips"):
        lipwise.train(pair, out)
    shutil.rmtree(pair / "no")
    with pytest.raises(DataError, match="only the label 'yes'"):
        lipwise.train(pair, out)
    with pytest.raises(DataError, match="has no label"):
        lipwise.train(pair / "yes", out)
    assert out.read_bytes() == model.path.read_bytes()


def test_unsuitable_out_is_refused_before_training(pair):
    with pytest.raises(StorageError, match="is a folder"):
        lipwise.train(pair, pair)
    with pytest.raises(StorageError, match="cannot be written"):
        lipwise.train(pair, pair / "no" / "0.mp4" / "m.lipwise")
    with pytest.raises(UsageError, match="not a model"):
        lipwise.train(pair, pair / "no" / "0.mp4")
