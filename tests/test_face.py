"""The crop stays on the right mouth, level and to scale."""

import numpy as np
import pytest
from clips import crops_of, likeness, pictures, resized, save
from PIL import Image

import lipwise
from lipwise.demo import Take, film


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """Two words of equal length in the same plain take: their frames, and their crops."""
    folder, takes = tmp_path_factory.mktemp("takes"), {}
    for word in ("water", "fussy"):
        film(word, folder / f"{word}.mp4")
        takes[word] = pictures(folder / f"{word}.mp4"), crops_of(folder / f"{word}.mp4", folder)
    return takes


def assert_framed(resting, width_within):
    """The drawn lips are 44 pixels wide on the mean face."""
    rows, columns = np.nonzero(resting[36:58, 22:74] < resting[58, 48] - 30)
    assert rows.mean() + 36 == pytest.approx(47.5, abs=3)
    assert columns.mean() + 22 == pytest.approx(47.5, abs=1.5)
    assert np.ptp(columns) + 1 == pytest.approx(44, rel=width_within)


def test_mouth_is_centred_at_the_scale_of_the_mean_face(takes):
    assert_framed(takes["water"][1][0], width_within=0.08)


@pytest.mark.parametrize(
    "take",
    [
        Take(tilt=25),
        Take(scale=0.6, offset=80 + 30j),
        Take(scale=2, size=(480, 640)),
        Take(size=(1920, 1080), scale=0.7, offset=-600 + 250j),
        Take(light=0.25),
        Take(sway=40),
    ],
    ids=["tilted", "small", "close", "far", "dim", "moving"],
)
def test_pose_and_light_are_removed(take, takes, tmp_path):
    film("water", tmp_path / "a.mp4", take)
    assert likeness(takes["water"][1], crops_of(tmp_path / "a.mp4", tmp_path)).min() > 0.9


def test_shaking_camera(takes, tmp_path):
    frames, reference = takes["water"]
    jolts = np.random.default_rng(0).integers(-7, 8, (len(frames), 2))
    shaken = [np.roll(frame, jolt, (0, 1)) for frame, jolt in zip(frames, jolts, strict=True)]
    crops = crops_of(save(tmp_path / "a.mp4", shaken), tmp_path)
    assert likeness(reference, crops, reach=2).min() > 0.93


def beside(large, small):
    padded = [np.pad(s, ((0, 256 - len(s)), (0, 0), (0, 0)), "edge") for s in resized(small, 0.7)]
    return [np.hstack(pair) for pair in zip(padded, large, strict=True)]


def test_largest_face_unless_another_is_chosen(takes, tmp_path):
    path = save(tmp_path / "a.mp4", beside(takes["water"][0], takes["fussy"][0]))
    assert likeness(takes["water"][1], takes["fussy"][1]).min() < 0.8
    assert likeness(takes["water"][1], crops_of(path, tmp_path)).min() > 0.9
    assert likeness(takes["fussy"][1], crops_of(path, tmp_path, face=2)).min() > 0.9
    assert "--face 2 or lower" in lipwise.crop(path, tmp_path, face=3)[0].error


def test_lock_does_not_pass_to_a_bystander(takes, tmp_path):
    water, fussy = takes["water"][0], takes["fussy"][0]
    absent = [np.zeros_like(water[0])] * 2 * len(water)
    path = save(tmp_path / "a.mp4", beside(water + absent + water, fussy * 4))
    (cropping,) = lipwise.crop(path, tmp_path)
    assert cropping.frames_with_face == pytest.approx(2 * len(water), abs=6)
    assert likeness(takes["water"][1], np.load(cropping.crops)[-len(water) :])[6:].min() > 0.9


def test_lock_does_not_pass_to_a_latecomer(takes, tmp_path):
    water, fussy = takes["water"][0], takes["fussy"][0]
    absent = [np.zeros_like(water[0])] * len(water)
    path = save(tmp_path / "a.mp4", beside(water * 3 + absent * 2, absent + fussy * 4))
    assert lipwise.crop(path, tmp_path)[0].frames_with_face == 3 * len(water)


def test_jump_cut(takes, tmp_path):
    frames, reference = takes["water"]
    moved = [np.roll(frame, shift, 1) for shift in (-80, 80) for frame in frames]
    crops = crops_of(save(tmp_path / "a.mp4", moved), tmp_path)
    assert likeness(np.concatenate([reference] * 2), crops).min() > 0.9


def test_a_cut_to_a_closer_shot_is_not_smoothed_over(takes, tmp_path):
    (water, first), (fussy, second) = takes["water"], takes["fussy"]
    wide = [np.pad(frame, ((64, 64), (80, 80), (0, 0)), "edge") for frame in water]
    crops = crops_of(save(tmp_path / "a.mp4", wide + resized(fussy, 1.5)), tmp_path)
    assert likeness(np.concatenate([first, second]), crops).min() > 0.9


def test_short_gap_is_bridged(takes, tmp_path):
    frames, reference = takes["water"]
    gapped = [frame * (not 3 <= index < 8) for index, frame in enumerate(frames)]
    (cropping,) = lipwise.crop(save(tmp_path / "a.mp4", gapped), tmp_path)
    assert (cropping.frames, cropping.frames_with_face) == (len(frames), len(frames) - 5)
    assert likeness(reference, np.load(cropping.crops)).min() > 0.95


def test_no_face(tmp_path):
    noise = np.random.default_rng(0).integers(0, 255, (10, 96, 128, 3), np.uint8)
    (cropping,) = lipwise.crop(save(tmp_path / "a.mp4", noise), tmp_path)
    assert "no face" in cropping.error
    assert "--cropped" in cropping.error


@pytest.mark.parametrize("zoom", [1, 3])
def test_close_up_is_framed_like_a_face(zoom, takes, tmp_path):
    mouths = resized([frame[152:206, 112:192] for frame in takes["water"][0]], zoom)
    crops = crops_of(save(tmp_path / "a.mp4", mouths), tmp_path, cropped=True)
    assert_framed(crops[0], width_within=0.25)  # without eyes, scale rests on the lips alone


def test_written_crops_can_be_read_again(clip, tmp_path):
    (cropping,) = lipwise.crop(clip, tmp_path)
    again = crops_of(cropping.video, tmp_path / "again", cropped=True)
    assert np.abs(again.astype(int) - np.load(cropping.crops)).mean() < 1.5
    first_cell = np.asarray(Image.open(cropping.sheet).convert("L"))[3:99, 3:99]
    assert (first_cell == np.load(cropping.crops)[0]).all()


def test_clips_with_one_name_do_not_overwrite_each_other(clip, tmp_path):
    for name in ("a.mp4", "a.mov"):
        (tmp_path / name).write_bytes(clip.read_bytes())
    croppings = lipwise.crop(tmp_path, tmp_path)
    assert len({cropping.crops for cropping in croppings}) == 2
    assert (tmp_path / "a.mp4").read_bytes() == clip.read_bytes()
