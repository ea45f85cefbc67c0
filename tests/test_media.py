"""However a video is saved, its crops are the same; what cannot be read says why."""

import os
import wave
import weakref
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition
from clips import crops_of, encode, likeness, pictures, resized, save
from PIL import Image

import lipwise
from lipwise.media import video


@pytest.fixture(scope="module")
def frames(clip):
    return pictures(clip)


@pytest.fixture(scope="module")
def reference(clip, tmp_path_factory):
    return crops_of(clip, tmp_path_factory.mktemp("reference"))


def assert_same(path, reference, least=0.95):
    crops = crops_of(path, path.parent / "out")
    assert crops.shape == reference.shape
    assert likeness(reference, crops).min() > least
    assert abs(crops.mean() - reference.mean()) < 4


def error_of(path, tmp_path):
    (cropping,) = lipwise.crop(path, tmp_path / "out")
    assert str(path) in cropping.error
    assert "\n" not in cropping.error
    assert ";" in cropping.error  # the way out follows the cause
    return cropping.error


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.webm", "libvpx", "yuv420p"),
        ("a.mkv", "ffv1", "yuv444p10le"),
        ("a.mov", "png", "rgb24"),
        ("a.mkv", "mjpeg", "yuvj422p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.mov", "prores", "yuv422p10le"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("a.gif", "gif", "gray"),
        ("50%d of a: é.MP4", "png", "gray"),
    ],
)
def test_containers_and_pixel_formats(name, codec, pixels, frames, reference, tmp_path):
    assert_same(save(tmp_path / name, frames, codec=codec, pixels=pixels), reference)


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize("flipped", [False, True])
def test_display_matrix(turns, flipped, frames, reference, tmp_path):
    stored = [np.rot90(frame[:, ::-1] if flipped else frame, -turns) for frame in frames]
    path = save(
        tmp_path / "a.mov", stored, setup=lambda s: s.set_display_rotation(90 * turns, flipped)
    )
    assert_same(path, reference)


def test_pixel_shape_with_rotation(frames, reference, tmp_path):
    def setup(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90)

    stored = resized([np.rot90(frame, -1) for frame in frames], 0.5, 1)
    assert_same(save(tmp_path / "a.mp4", stored, setup=setup), reference, least=0.9)


def test_large_picture(frames, reference, tmp_path):
    assert_same(save(tmp_path / "a.mp4", resized(frames, 3.4)), reference)


def test_faster_video_is_thinned(frames, reference, tmp_path):
    times = np.arange(len(frames) * 3 - 1) / 75
    repeated = [frames[round(time * 25)] for time in times]
    assert_same(save(tmp_path / "a.mkv", repeated, times), reference)


def test_uneven_timestamps_are_honoured(frames, reference, tmp_path):
    kept = [index for index in range(len(frames)) if not 1 <= index <= 4]
    path = save(tmp_path / "a.mp4", [frames[k] for k in kept], np.array(kept) / 25)
    assert_same(path, reference)


def test_files_joined_end_to_end_keep_both_parts(frames, reference, tmp_path):
    part = save(tmp_path / "part.ts", frames).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 2)
    assert_same(tmp_path / "joined.ts", np.concatenate([reference] * 2))
    later = save(tmp_path / "later.ts", frames, 1200 + np.arange(len(frames)) / 25).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part + later)
    assert_same(tmp_path / "joined.ts", np.concatenate([reference] * 2))


def test_colour_space_that_the_scaler_lacks(frames, reference, tmp_path):
    def ycgco(stream):
        stream.codec_context.colorspace = 8

    path = save(tmp_path / "a.mkv", frames, codec="ffv1", pixels="yuv420p10le", setup=ycgco)
    assert_same(path, reference)


def test_folder_of_pictures(frames, reference, tmp_path):
    folder = tmp_path / "take"
    folder.mkdir()
    turned = Image.Exif()
    turned[0x0112] = 6  # to be shown a quarter turn clockwise
    for number, frame in enumerate(frames, 1):
        Image.fromarray(np.rot90(frame)).save(folder / f"%d {number}.JPG", exif=turned, quality=95)
    (folder / "._1.jpg").write_bytes(b"resource fork")
    (folder / "Thumbs.db").write_bytes(b"thumbnails")
    assert_same(folder, reference)


def test_a_damaged_packet_does_not_lose_the_clip(frames, reference, tmp_path):
    path = save(tmp_path / "a.mp4", frames)
    content = bytearray(path.read_bytes())
    middle = len(content) * 2 // 3
    content[middle : middle + 40] = bytes(40)
    path.write_bytes(content)
    assert abs(len(crops_of(path, tmp_path / "out")) - len(reference)) <= 1


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"movflags": "faststart"}),
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        ("a.mkv", {}),
    ],
)
def test_cut_off_file(name, options, frames, tmp_path):
    path = save(tmp_path / name, frames * 2, options=options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    assert "cut off" in error_of(path, tmp_path)


def test_no_picture(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    assert "no picture" in error_of(tmp_path / "a.wav", tmp_path)


def test_things_that_are_not_clips(frames, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "folder").mkdir()
    Image.fromarray(frames[0]).save(tmp_path / "still.png")
    os.mkfifo(tmp_path / "pipe.mp4")
    assert "not a recording" in error_of(tmp_path / "empty.mp4", tmp_path)
    assert "does not exist" in error_of(tmp_path / "missing.mp4", tmp_path)
    assert "holds no clips" in error_of(tmp_path / "folder", tmp_path)
    assert "single picture" in error_of(tmp_path / "still.png", tmp_path)
    assert "not an ordinary file" in error_of(tmp_path / "pipe.mp4", tmp_path)


def test_endless_video_is_refused_at_once(frames, tmp_path):
    path = save(tmp_path / "a.mkv", frames[:2], [0, 7 * 3600])
    assert "6 hours" in error_of(path, tmp_path)


def test_tags_that_are_not_utf8(frames, reference, tmp_path):
    def tag(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "cafXX"

    path = save(tmp_path / "a.mkv", frames, setup=tag)
    path.write_bytes(path.read_bytes().replace(b"cafXX", b"caf\xe9\xff"))
    assert_same(path, reference)


def test_avi_with_pictures_stored_out_of_order(frames, reference, tmp_path):
    path = encode(tmp_path / "a.avi", frames, options={"x264-params": "bframes=3:b-adapt=0"})
    assert_same(path, reference)
    slow = encode(tmp_path / "b.avi", resized(frames[:9], 0.1), 5)
    assert [tick for tick, _ in video.pictures(slow)][:9] == list(range(0, 45, 5))


@pytest.mark.parametrize(
    ("codec", "settings", "skips"),
    [
        ("libx264", "bframes=3:b-adapt=0", True),
        ("libx265", "bframes=3:b-adapt=0:log-level=none", True),
        ("libx265", "temporal-layers=3:b-adapt=0:log-level=none", True),
        ("libx264", "bframes=0", False),
        ("libx264", "bframes=3:b-adapt=0:tff=1", False),
    ],
)
def test_pictures_that_no_tick_takes_are_not_decoded(
    codec, settings, skips, frames, tmp_path, monkeypatch
):
    small, options = resized(frames, 0.25), {f"{codec[3:]}-params": settings}
    path = encode(tmp_path / "a.mp4", small, 60, codec, options=options)

    def taken(threads):
        return [(tick, each.whole(80).tobytes()) for tick, each in video.pictures(path, threads)]

    assert (len(list(video._file_frames(path, 1))) < len(small)) == skips
    thinned = taken(1), taken(2)
    monkeypatch.setattr(video, "thinned", lambda coded, *_: coded)
    assert thinned == (taken(1),) * 2


def test_the_default_track_is_read_and_a_still_is_cover_art(frames, reference, tmp_path):
    def tracks(name, *parts, mark=Disposition.default, options=None):
        with av.open(str(tmp_path / name), "w", options=options) as target:
            sound = target.add_stream("aac", 8000)
            streams = [target.add_stream("mjpeg", 25, pix_fmt="yuvj420p") for _ in parts]
            for stream, part in zip(streams, parts, strict=True):
                stream.height, stream.width = part[0].shape[:2]
                stream.disposition = mark.value * (part is parts[-1])
            for stream, part in zip(streams, parts, strict=True):
                for array in part:
                    target.mux(stream.encode(av.VideoFrame.from_ndarray(array, "rgb24")))
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 4000), "f4"), "flt", "mono")
            silence.sample_rate = 8000
            target.mux([*sound.encode(silence), *sound.encode()])
        return tmp_path / name

    assert_same(tracks("a.mkv", resized(frames[:3], 0.1), frames), reference)
    assert "has no picture" in error_of(tracks("a.mp4", frames[:1]), tmp_path)
    cover = tracks("c.mp4", frames[:1], mark=Disposition.attached_pic)
    assert "has no picture" in error_of(cover, tmp_path)
    assert_same(tracks("b.mp4", frames, options={"movflags": "frag_keyframe"}), reference)


def test_large_pictures_are_not_held(frames, reference, tmp_path, monkeypatch):
    """1080p as a phone stores it, on its side and in ten bits."""
    count, most = weakref.WeakSet(), []

    def watched(*arguments):
        for tick, picture in video.pictures(*arguments):
            count.add(picture)
            most.append(len(count))
            yield tick, picture

    monkeypatch.setattr("lipwise.streams.lips.pictures", watched)
    stored = [np.rot90(frame, -1) for frame in resized(frames[:16], 4)]
    path = encode(
        tmp_path / "a.mov",
        stored,
        pixels="yuv420p10le",
        options={"preset": "ultrafast"},
        setup=lambda stream: stream.set_display_rotation(90),
    )
    assert_same(path, reference[:16])
    crops_of(path, tmp_path, cropped=True)
    assert max(most) <= 3
