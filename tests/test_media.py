"""However a video is saved, its crops are the same; what cannot be read says why."""

import os
import socket
import wave
from fractions import Fraction

import numpy as np
import pytest
from clips import crops_of, likeness, pictures, resized, save
from PIL import Image

import lipwise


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


def test_a_playlist_opens_no_connection(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        address = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        path = tmp_path / "list.m3u8"
        path.write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{address}\n#EXT-X-ENDLIST\n"
        )
        error_of(path, tmp_path)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_tags_that_are_not_utf8(frames, reference, tmp_path):
    def tag(stream):
        stream.metadata["title"] = stream.container.metadata["title"] = "cafXX"

    path = save(tmp_path / "a.mkv", frames, setup=tag)
    path.write_bytes(path.read_bytes().replace(b"cafXX", b"caf\xe9\xff"))
    assert_same(path, reference)
