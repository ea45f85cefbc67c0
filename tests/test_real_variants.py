"""A GRID clip, filmed and saved in other ways, gives the same words at the same times."""

import csv

import numpy as np
import pytest
from clips import crops_of, encode, likeness, pictures, resized
from voices import RATE, write

import lipwise
from lipwise.media.audio import samples

CLIP = "s1/bbal9a.mp4"


def rows(manifest):
    return list(csv.DictReader(manifest.read_text().splitlines()))


@pytest.fixture(scope="module")
def clean(data):
    path = data / "grid" / CLIP
    return path, pictures(path), np.concatenate(list(samples(path, RATE)))


@pytest.fixture(scope="module")
def grid():
    return lipwise.load("grid")


@pytest.fixture(scope="module")
def taught(data, tmp_path_factory):
    """What a model, taught the clip's words from other clips, reads in each word's span."""
    words = [row for row in rows(data / "grid/words-val.csv") if row["path"] == CLIP]
    known, lines = rows(data / "grid/words-train.csv"), ["path,start,end,text"]
    for word in words:
        row = next(row for row in known if row["text"] == word["text"])
        lines.append(f"{data / 'grid' / row['path']},{row['start']},{row['end']},{row['text']}")
    (manifest := tmp_path_factory.mktemp("taught") / "words.csv").write_text("\n".join(lines))
    model = lipwise.teach(manifest, use="both")
    spans = [(float(word["start"]), float(word["end"])) for word in words]
    return lambda path, use: [model.read(path, *span, use=use, closed=True).text for span in spans]


def hevc_in_ten_bits(frames, path):
    options = {"preset": "ultrafast", "crf": "16", "x265-params": "log-level=none"}
    return encode(path, frames, 25, "libx265", "yuv420p10le", options)


def vp9_of_odd_size(frames, path):
    options = {"deadline": "realtime", "cpu-used": "8", "crf": "10", "b": "0"}
    return encode(path, [frame[1:, 1:] for frame in frames], 25, "libvpx-vp9", options=options)


def sixty_a_second(frames, path):
    repeated = [frames[round(index * 25 / 60)] for index in range(len(frames) * 60 // 25 - 2)]
    return encode(path, repeated, 60, options={"preset": "superfast", "crf": "16"})


def interlaced_grainy_and_shaking(frames, path):
    def field(frame, time):
        return np.roll(frame, (round(5 * np.sin(7 * time)), round(9 * np.sin(9 * time))), (0, 1))

    rng, woven = np.random.default_rng(0), []
    for index, frame in enumerate(frames):
        both = field(frame, index / 25)
        both[1::2] = field(frame, (index + 0.5) / 25)[1::2]
        grain = rng.integers(-6, 7, (*both.shape[:2], 1), np.int16)
        woven.append((both + grain).clip(0, 255).astype(np.uint8))
    return encode(path, woven, 25, "mpeg2video", options={"flags": "+ildct", "b": "8M"})


def five_one_dead_and_reversed(sound):
    return np.outer(sound, [0, -0.5, 1, 0, 0, 0]), 0


def late(sound):
    return sound[RATE // 4 :], 0.25


def quiet_with_an_offset(sound):
    return sound / 30 + 0.2, 0


def clipped(sound):
    return (sound * 2 / np.abs(sound).max()).clip(-1, 1), 0


def assert_same_sentence(grid, path, clean):
    found, wanted = (grid.read(each).words for each in (path, clean))
    assert [word.text for word in found] == [word.text for word in wanted]
    times = ([(word.start, word.end) for word in words] for words in (found, wanted))
    np.testing.assert_allclose(*times, atol=0.041)


@pytest.mark.parametrize(
    ("film", "record"),
    [
        (hevc_in_ten_bits, five_one_dead_and_reversed),
        (vp9_of_odd_size, late),
        (sixty_a_second, quiet_with_an_offset),
        (interlaced_grainy_and_shaking, clipped),
    ],
)
def test_same_words_at_the_same_times(film, record, clean, grid, taught, tmp_path):
    original, frames, sound = clean
    sound, delay = record(sound)
    path = write(tmp_path / "b.mkv", sound, video=film(frames, tmp_path / "a.mkv"), delay=delay)
    assert_same_sentence(grid, path, original)
    for use in ("lips", "voice", "both"):
        assert taught(path, use) == taught(original, use), use


@pytest.mark.parametrize("turns", [1, 2])
def test_turned_with_no_tag_that_says_so(turns, clean, grid, tmp_path):
    original, frames, _ = clean
    turned = [np.rot90(frame, turns) for frame in frames]
    path = encode(tmp_path / "a.mp4", turned, options={"preset": "ultrafast", "crf": "16"})
    assert_same_sentence(grid, path, original)


def test_a_cut_between_people(data, tmp_path):
    """The next face overlaps where the last one was, and is found in its very first picture."""
    people = [next(iter(sorted((data / "grid" / name).iterdir()))) for name in ("s2", "s4", "s1")]
    shots = [
        [resized([frame], zoom)[0][top : top + 288, :360] for frame in pictures(path)[20:26]]
        for path, zoom, top in zip(people, (1, 1.5, 1.1), (0, 90, 0), strict=True)
    ]
    alone = [crops_of(encode(tmp_path / "a.mp4", shot), tmp_path) for shot in shots]
    crops = crops_of(encode(tmp_path / "a.mp4", np.concatenate(shots)), tmp_path)
    assert likeness(np.concatenate(alone), crops).min() > 0.9


def test_size_that_changes_in_the_middle_of_a_word(clean, grid, tmp_path):
    original, frames, _ = clean
    options = {"preset": "ultrafast", "crf": "16"}
    parts = frames[:36], resized(frames[36:], 1.6)
    joined = b"".join(encode(tmp_path / "a.ts", p, options=options).read_bytes() for p in parts)
    (tmp_path / "a.ts").write_bytes(joined)
    assert_same_sentence(grid, tmp_path / "a.ts", original)
