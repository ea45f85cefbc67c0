"""GRID, and one of its clips saved in the ways that users save video."""

import csv

import numpy as np
import pytest
from clips import crops_of, likeness

import lipwise
from lipwise.corpora import records
from lipwise.errors import MediaError

SAME = [
    *("1080p-small-face.mp4", "29.97-fps.mp4", "60-fps.mp4", "browser-no-duration.webm"),
    *("clock-starts-at-600s.ts", "dim-and-grey.mp4", "face-lost-briefly.mp4", "frames"),
    *("hevc-10-bit.mov", "mirrored.mp4", "mouth-only.mp4", "no-audio.mp4", "non-square-pixels.mp4"),
    *("original.mpg", "phone-rotated.mov", "tilted.mp4", "two-faces.mp4", "variable-rate.mp4"),
    "webcam-mjpeg.avi",
]
REFUSED = {
    "cut-short.mp4": "cut off",
    "mouth-only.mp4": "no face.*--cropped",
    "no-face.mp4": "no face",
    "voice-only.m4a": "no picture",
}


@pytest.fixture(scope="module")
def grid(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("grid") / "grid.lipwise"
    words = records(data / "grid/words-train.csv")
    half = [word for number, word in enumerate(words) if number // 6 % 2]  # of the clips
    return lipwise.train(half, out, val=data / "grid/words-val.csv", epochs=15)


@pytest.fixture(scope="module")
def original(data, tmp_path_factory):
    """The reference clip, its crops, and the times of its six words."""
    path = data / "grid/s1/bgaa6n.mp4"
    rows = [line.split() for line in (data / "grid/align/s1/bgaa6n.align").read_text().splitlines()]
    times = [(int(start) / 25_000, int(end) / 25_000) for start, end, word in rows if word != "sil"]
    assert len(times) == 6
    return path, crops_of(path, tmp_path_factory.mktemp("original")), times


def test_every_file_is_covered(data):
    assert {path.name for path in (data / "as-saved").iterdir()} == {*SAME, *REFUSED}


@pytest.mark.parametrize("name", SAME)
def test_same_crops(name, data, original, tmp_path):
    crops = crops_of(data / "as-saved" / name, tmp_path, cropped=name == "mouth-only.mp4")
    assert abs(len(crops) - 75) <= 1
    crops = crops[:75, :, ::-1] if name == "mirrored.mp4" else crops[:75]
    in_step = likeness(original[1], crops)[16:46].mean()  # while he speaks
    assert in_step > 0.94
    for lag in (-1, 1):
        assert in_step > likeness(original[1], np.roll(crops, lag, 0))[16:46].mean()


@pytest.mark.parametrize("name", SAME)
def test_same_answers(name, data, grid, original):
    def likely(path, times, **options):
        """This quickly trained model may be torn between letters; either side of a tie will do."""
        candidates = grid.read(path, *times, closed=True, **options).words[0].candidates
        return {each.text for each in candidates if each.score > candidates[0].score / 4}

    for times in original[2]:
        found = likely(data / "as-saved" / name, times, cropped=name == "mouth-only.mp4")
        assert found & likely(original[0], times)


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name, data, grid):
    with pytest.raises(MediaError, match=f"{name}: .*{REFUSED[name]}"):
        grid.read(data / "as-saved" / name, closed=True)


def test_smaller_face_can_be_chosen(data, original, tmp_path):
    crops = crops_of(data / "as-saved/two-faces.mp4", tmp_path, face=2)
    assert likeness(original[1][: len(crops)], crops).max() < 0.85


def test_accuracy_and_calibration(data, grid):
    manifest = data / "grid/words-val.csv"
    said = [row["text"] for row in csv.DictReader(manifest.read_text().splitlines())]
    readings = list(grid.read_all(manifest, closed=True))
    right = np.mean([reading.text == text for reading, text in zip(readings, said, strict=True)])
    assert right > 0.87
    assert np.mean([reading.score for reading in readings]) == pytest.approx(right, abs=0.04)


def test_sentences_are_read_without_spans(data, grid):
    rows = list(csv.DictReader((data / "grid/sentences-val.csv").read_text().splitlines()))
    readings = grid.read_all(data / "grid/sentences-val.csv", closed=True)
    found = [
        word in reading.text.split()
        for row, reading in zip(rows, readings, strict=True)
        for word in row["text"].split()
    ]
    assert np.mean(found) > 0.8


def test_a_real_face_at_rest_is_unknown(grid, original):
    assert grid.read(original[0], 2.4, 2.9).unknown[0].reason == "still mouth"
