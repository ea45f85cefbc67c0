"""Model files and the cache."""

import io
import json
import shutil
import zipfile

import numpy as np
import platformdirs
import pytest

import lipwise
from lipwise import modelfile
from lipwise.errors import ModelError
from lipwise.streams import lips


def altered(model, path, member, change):
    with zipfile.ZipFile(model.path) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(
                name, change(source.read(name)) if name == member else source.read(name)
            )
    return path


def described(**changes):
    return lambda content: json.dumps(json.loads(content) | changes)


def array(value):
    file = io.BytesIO()
    np.save(file, value)
    return lambda _: file.getvalue()


@pytest.mark.parametrize(
    ("member", "change", "cause"),
    [
        ("model.json", described(format=modelfile.FORMAT + 1), "newer lipwise.*upgrade"),
        ("model.json", described(kind="songs"), "upgrade"),
        ("model.json", described(labels=["one"]), "damaged"),
        ("model.json", described(manner={}), "damaged"),
        ("model.json", lambda _: "[" * 100_000, "damaged"),
        ("graphs/head.onnx", lambda content: content[:1000], "damaged"),
        ("arrays/weight.npy", array(np.zeros((4, 7))), "damaged"),
        ("arrays/bias.npy", array(np.array([print] * 4)), "damaged"),  # a pickle
    ],
)
def test_altered_model(member, change, cause, model, tmp_path):
    with pytest.raises(ModelError, match=f"m.lipwise.*{cause}"):
        lipwise.load(altered(model, tmp_path / "m.lipwise", member, change))


@pytest.mark.parametrize("seed", range(12))
def test_random_damage_is_refused_or_harmless(seed, model, clip, tmp_path):
    rng = np.random.default_rng(seed)
    content = bytearray(model.path.read_bytes())
    at = rng.integers(len(content) // (1, 5, 1000)[seed % 3])
    content[at : None if seed < 3 else at + 4] = rng.bytes(4)
    (tmp_path / "m.lipwise").write_bytes(content)
    try:
        damaged = lipwise.load(tmp_path / "m.lipwise")
    except ModelError:
        return
    assert damaged.read(clip) == model.read(clip)


def test_oversized_model_is_refused(model, monkeypatch):
    monkeypatch.setattr(modelfile, "MAX_BYTES", 1000)
    with pytest.raises(ModelError, match="unpacks to more"):
        lipwise.load(model.path)


@pytest.fixture
def signals(tmp_path, monkeypatch):
    """The folder of an empty cache."""
    folder = tmp_path / "cache"
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: folder)
    return folder / "signals"


def test_cache_is_keyed_by_content_and_settings(
    model, clip, talker, signals, tmp_path, monkeypatch
):
    copy = shutil.copy(clip, tmp_path / "copy.mp4")
    model.read(clip)
    with monkeypatch.context() as patch:
        patch.delattr(lips, "pictures")
        assert model.read(copy).text == "water"
    shutil.copy(talker / "test" / "yes" / "0.mp4", copy)
    assert model.read(copy).text == "yes"
    model.read(copy, cropped=True)
    assert len(list(signals.iterdir())) == 3
    assert signals.stat().st_mode & 0o077 == 0


def test_cache_is_bounded(model, talker, signals, monkeypatch):
    monkeypatch.setenv("LIPWISE_CACHE_GB", "0.001")
    model.evaluate(talker / "test")
    assert 0 < sum(file.stat().st_size for file in signals.iterdir()) <= 1e6


def test_cache_is_pruned_only_when_training_ends(talker, signals, tmp_path, monkeypatch):
    monkeypatch.setenv("LIPWISE_CACHE_GB", "0")
    decoded, pictures = [], lips.pictures
    monkeypatch.setattr(lips, "pictures", lambda *args: decoded.append(args[0]) or pictures(*args))
    lipwise.train(talker / "test", tmp_path / "m.lipwise", epochs=1)
    assert (len(decoded), list(signals.iterdir())) == (8, [])


def test_cache_may_be_torn_or_deleted_at_any_time(clip, signals):
    signal = lips.LipOptions().signal(clip)
    crops, _ = signal.read(0, len(signal))
    shutil.rmtree(signals)
    assert (signal.read(0, len(signal))[0] == crops).all()
    (file,) = signals.iterdir()
    file.write_bytes(file.read_bytes()[:20_000])
    assert len(lips.LipOptions().signal(clip)) == len(crops)


def test_unwritable_cache_does_not_stop_reading(model, clip, signals):
    signals.parent.write_text("a file where the folder should be")
    assert model.read(clip).text == "water"
