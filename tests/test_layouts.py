"""Small trees laid out as LRW and GRID are distributed."""

import shutil

import numpy as np
import pytest
import voices
from clips import pictures, save

import lipwise
from lipwise.corpora import records
from lipwise.demo import Take, film
from lipwise.errors import MediaError

WORDS = ("NO", "WATER", "YES")
NOTE = "Disk reference: 1\nChannel: A\nProgram start: 2010\nClip start: 9 seconds\nDuration: {} s\n"


@pytest.fixture(scope="module")
def lrw(tmp_path_factory):
    """Clips of 29 frames, with the word in the middle of others."""
    root, rng = tmp_path_factory.mktemp("lrw"), np.random.default_rng(0)
    splits = ["train"] * 5 + ["val", "test"]
    for seed, (word, split) in enumerate((w, s) for w in WORDS for s in splits):
        said = [rng.choice(["help me", "fussy"]), word.lower(), rng.choice(["pain", "thank you"])]
        _, (start, end), _ = film(said, root / "whole.mp4", Take(pause=0.1, offset=seed % 7))
        first = round((start + end) / 2 * 25) - 14
        (clip := root / "mp4" / word / split / f"{word}_{seed:05}.mp4").parent.mkdir(
            0o777, True, True
        )
        save(clip, pictures(root / "whole.mp4")[first : first + 29])
        clip.with_suffix(".txt").write_text(NOTE.format(round(end - start, 2)))
    return root / "mp4"


@pytest.mark.parametrize("arch", ["lean", "lean boundary=true"])
def test_lrw_as_distributed(arch, lrw, tmp_path):
    model = lipwise.train(lrw, tmp_path / "m.lipwise", arch=arch, epochs=50)
    about = model.description
    assert (about["training"]["examples"], about["validation"]["examples"]) == (15, 3)
    assert (model.labels, about["manner"]["window"]) == (WORDS, 29)
    tested = model.evaluate(lrw, closed=True).accuracy
    assert (tested.right, tested.total) == (3, 3)
    if "boundary" not in arch:
        assert model.read(next(lrw.glob("YES/test/*.mp4")), closed=True).text == "YES"


def test_the_word_lies_where_the_reference_code_puts_it(tmp_path):
    (folder := tmp_path / "ABOUT" / "val").mkdir(parents=True)
    (folder / "ABOUT_00001.mp4").touch()
    (folder / "ABOUT_00001.txt").write_text(NOTE.format(0.53))
    assert not records(tmp_path)[0].has_span  # `read` and `crop` take the whole clip
    (record,) = records(tmp_path, words=True)
    assert (record.text, record.split, record.start * 25, record.end * 25) == pytest.approx(
        ("ABOUT", "val", 7, 21)
    )


def test_strays_do_not_mix_the_splits(tmp_path):
    for name in ("A/train/1", "A/train/anna/2", "A/test/3", "A/4", "B/train/5", "B/valid/6"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.mp4").touch()
    found = {each.path.stem: each.split or each.fault for each in records(tmp_path, words=True)}
    assert [found.pop(stem) for stem in "1235"] == ["train", "train", "test", "train"]
    assert found.keys() == {"4", "valid"}
    assert all("is in no split" in fault for fault in found.values())
    assert [each.fault for each in records(tmp_path)] == [None] * 6  # `read` takes them all


def test_lrw_as_arrays(lrw, tmp_path):
    for index, clip in enumerate(sorted(lrw.glob("*/*/*.mp4"))):
        crops = np.load(lipwise.crop(clip, tmp_path / "crops")[0].crops)
        sound = voices.say(clip.parts[-3].lower(), index)
        for tree, data in (
            ("lips", np.stack([crops] * 3, 3) if index % 2 else crops),
            ("voice", sound),
        ):
            (path := tmp_path / tree / clip.relative_to(lrw)).parent.mkdir(0o777, True, True)
            np.savez_compressed(path.with_suffix(".npz"), data=data)
    for tree in ("lips", "voice"):
        model = lipwise.train(tmp_path / tree, tmp_path / f"{tree}.lipwise", epochs=50)
        assert model.stream == tree
        assert model.evaluate(tmp_path / tree, closed=True).accuracy.right == 3
    assert lipwise.load(tmp_path / "lips.lipwise").evaluate(lrw, closed=True).accuracy.right == 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"data": np.zeros((29, 64, 64), "u1")}, r"save uint8 \(time, 96, 96\)"),
        ({"data": np.array([{}], object)}, "is damaged"),
        ({"crops": np.zeros((29, 96, 96), "u1")}, "no array named data"),
        ({"data": np.zeros((0, 96, 96), "u1")}, "no frames"),
        ({"data": np.zeros(9000)}, "no picture"),
    ],
)
def test_unsuitable_arrays(content, cause, model, tmp_path):
    np.savez(tmp_path / "a.npz", **content)
    with pytest.raises(MediaError, match=cause):
        model.read(tmp_path / "a.npz")


@pytest.mark.parametrize("aligns", ["alignments/{}", "{}/align", "{}_processed/align"])
def test_grid_as_distributed(aligns, tmp_path):
    """Two speakers have files of the same name, which say different things."""
    due = []
    for speaker, said in (("s1", ["no", "yes"] * 2), ("s12", ["yes", "no"] * 2)):
        times = film(said, tmp_path / "a.mp4", Take(pause=0.1))
        (videos := tmp_path / "grid" / speaker / "video" / "mpg_6000").mkdir(parents=True)
        shutil.move(tmp_path / "a.mp4", videos / "bbaf2n.mpg")
        (folder := tmp_path / "grid" / aligns.format(speaker)).mkdir(parents=True)
        lines = [
            f"{a * 25e3:.0f} {b * 25e3:.0f} {w}" for w, (a, b) in zip(said, times, strict=True)
        ]
        (folder / "bbaf2n.align").write_text("\r\n".join(["0 1000 sil", *lines, "9 9 sp", ""]))
        due += [(speaker, w, round(a, 2)) for w, (a, _) in zip(said, times, strict=True)]
    found = records(tmp_path / "grid", words=True)
    assert [(each.speaker, each.text, pytest.approx(each.start, abs=0.01)) for each in found] == due
    model = lipwise.train(tmp_path / "grid", tmp_path / "m.lipwise", epochs=1)
    assert model.evaluate(tmp_path / "grid").speakers.keys() == {"s1", "s12"}
    assert len(list(model.read_all(tmp_path / "grid"))) == 2


def test_grid_drops_no_clip_silently(tmp_path):
    for name, text in (("anna/a", "0 9000 no"), ("ben/a", "0 9000 yes"), ("ben/b", "")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.mpg").touch()
        (tmp_path / f"{name}.align").write_text(text)
    namesake, word, empty = records(tmp_path, words=True)
    assert (word.path.parent.name, word.text) == ("anna", "no")
    assert "a folder named s1" in namesake.fault
    assert "b.align: is empty" in empty.fault


def test_real_grid_equals_its_manifests(data):
    def words(found):
        return {(r.path, r.text, round(r.start, 3), round(r.end, 3)) for r in found if not r.fault}

    listed = records(sorted((data / "grid").glob("words-*.csv")))
    assert words(records(data / "grid", words=True)) == words(listed)
