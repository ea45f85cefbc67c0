"""Media that leads elsewhere, claims too much or is damaged gets a quick, plain refusal."""

import io
import json
import random
import re
import socket
import struct
import subprocess
import sys
import zipfile
import zlib
from contextlib import suppress
from fractions import Fraction

import numpy as np
import pytest
from clips import encode, save
from PIL import Image
from voices import say, write

import lipwise
from lipwise.errors import LipwiseError, MediaError
from lipwise.media import container, photos, playable, video
from lipwise.streams import lips, voice

NOISE = list(np.random.default_rng(0).integers(0, 255, (6, 32, 32, 3), np.uint8))
PLAYLISTS = {
    "m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n",
    "ffconcat": "ffconcat version 1.0\nfile '{target}'\n",
    "mpd": '<?xml version="1.0"?><MPD profiles="urn:mpeg:dash:profile:isoff-on-demand:2011">'
    '<Period><AdaptationSet mimeType="video/mp4"><Representation id="1">'
    "<BaseURL>{target}</BaseURL></Representation></AdaptationSet></Period></MPD>",
    "sdp": "v=0\no=- 0 0 IN IP4 127.0.0.1\nc=IN IP4 127.0.0.1\nm=audio {port} RTP/AVP 0\n",
}


@pytest.fixture
def port():
    """One on which nobody may call."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server.getsockname()[1]
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("recognised", [True, False])
@pytest.mark.parametrize("kind", PLAYLISTS)
def test_a_playlist_leads_nowhere(kind, recognised, port, tmp_path, monkeypatch):
    if not recognised:
        monkeypatch.setattr(container, "_PLAYLIST", re.compile(b"(?!)"))
    encode(tmp_path / "real.ts", NOISE)
    for target in ("real.ts", f"http://127.0.0.1:{port}/a.ts"):
        for suffix in (kind, "mp4", "wav", "png"):
            path = tmp_path / f"1.{suffix}"
            path.write_text(PLAYLISTS[kind].format(target=target, port=port))
            with pytest.raises(MediaError, match="is a playlist" if recognised else None):
                next(video.pictures(path))
            with pytest.raises(MediaError):
                next(voice.rows(path))
            with pytest.raises(MediaError):
                photos.photo(path, 8)
        with pytest.raises(MediaError):
            next(video.pictures(tmp_path))


def test_no_verb_follows_an_address(port, tmp_path):
    url, model = f"http://127.0.0.1:{port}/a.ts", lipwise.load("grid")
    (tmp_path / "list.mp4").write_text(PLAYLISTS["m3u8"].format(target=url))
    (tmp_path / "rows.csv").write_text(f"path,text,image\n{url},bin,{url}\nlist.mp4,lay,{url}\n")
    word = write(tmp_path / "word.wav", say("moon"))
    verbs = [
        lambda data: list(model.read_all(data)),
        lambda data: list(model.align_all(data)),
        lambda data: lipwise.crop(data, tmp_path / "out"),
        lambda data: lipwise.features(data, tmp_path / "out"),
        lambda data: lipwise.teach(data),
        lambda data: lipwise.search(data, word),
        lambda data: lipwise.search(word, data),
        lambda data: lipwise.index(data, tmp_path / "index"),
        lambda data: lipwise.discover(data, tmp_path / "found"),
    ]
    for data in (url, tmp_path / "list.mp4", tmp_path / "rows.csv"):
        for verb in verbs:
            with suppress(LipwiseError):
                verb(data)
    assert all(reading.error for reading in model.read_all(tmp_path / "rows.csv"))
    with pytest.raises(MediaError, match="cannot be opened"):
        photos.photo(tmp_path / url, 8)


CAPPED = """
import json, resource, sys, time
from pathlib import Path
from lipwise.errors import MediaError
from lipwise.media import photos
from lipwise.streams import lips, voice

READERS = {
    "lips": lambda path: lips.LipOptions(cropped=True).signal(path),
    "voice": voice.voice_signal,
    "photo": lambda path: photos.photo(path, 64),
}
room = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (room, room))
for path in map(Path, sys.argv[1:]):
    start = time.process_time()
    try:
        READERS[path.name.split()[0]](path)
    except MediaError as error:
        print(json.dumps([path.name, str(error), time.process_time() - start]))
"""


def png(side):
    def chunk(content):
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    parts = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0), b"IDATxx", b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


def wav(rate, count):
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, rate, rate, 1, 8)
    return b"RIFF\0\0\0\0WAVE" + form + b"data" + struct.pack("<I", count) + bytes(count)


def npz(shape):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive, archive.open("data.npy", "w") as member:
        header = {"descr": "|u1", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(member, header)
    return file.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_AS")
def test_limits_are_quick_under_a_memory_cap(tmp_path):
    tiny = [np.zeros((96, 96, 3), np.uint8)] * 2
    short = encode(tmp_path / "short.mkv", tiny * 10)
    length = re.compile(rb"(?<=\x44\x89\x88).{8}", re.DOTALL)
    cases = {
        "lips wide.png": (png(12_000), "67 million pixels|damaged"),
        "lips wide.y4m": (b"YUV4MPEG2 W16000 H16000 F25:1\nFRAME\n", "67 million pixels"),
        "lips long.mkv": (length.sub(struct.pack(">d", 1e9), short.read_bytes(), 1), "6 hours"),
        "lips gap.mkv": (save(tmp_path / "a.mkv", tiny, [0, 20_000]).read_bytes(), "leap"),
        "lips slow.mkv": (encode(tmp_path / "b.mkv", tiny, Fraction(1, 9000)).read_bytes(), "leap"),
        "lips held.nut": (
            encode(tmp_path / "c.nut", tiny[:1], Fraction(1, 9000)).read_bytes(),
            "leap",
        ),
        "lips huge.npz": (npz((10**9, 96, 96)), "over 1 GB"),
        "voice late.mkv": (
            write(tmp_path / "d.mkv", np.zeros(99), video=short, delay=20_000).read_bytes(),
            "leap",
        ),
        "voice slow.wav": (wav(1, 20_000), "samples a second"),
        "voice fast.wav": (wav(2_000_000_001, 20_000), "samples a second"),
        "voice long.wav": (wav(1000, 22_000_000), "6 hours"),
        "voice long.npz": (npz((10**9,)), "6 hours"),
        "photo wide.png": (png(12_000), "67 million pixels"),
        "photo wider.png": (png(60_000), "million pixels"),
    }
    for name, (content, _) in cases.items():
        (tmp_path / name).write_bytes(content)
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *cases], cwd=tmp_path, capture_output=True, text=True
    )
    refusals = [json.loads(line) for line in done.stdout.splitlines()]
    assert [name for name, *_ in refusals] == list(cases), done.stderr
    for name, error, seconds in refusals:
        assert re.search(cases[name][1], error), error
        assert seconds < 1, name


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_damage_gives_a_result_or_a_refusal(tmp_path):
    sound, turned = say("no")[:1500], Image.Exif()
    turned[0x0112] = 6
    files = [encode(tmp_path / f"a.{kind}", NOISE, 60) for kind in ("mp4", "mkv", "ts", "avi")]
    files += [write(tmp_path / "b.mov", sound, video=files[0]), write(tmp_path / "a.wav", sound)]
    files += [write(tmp_path / "a.flac", sound, codec="flac")]
    for kind in ("jpg", "png", "webp", "avif", "gif", "tiff"):
        files.append(tmp_path / f"a.{kind}")
        Image.fromarray(NOISE[0]).save(files[-1], exif=turned)
    np.savez(tmp_path / "a.npz", data=sound[:9])
    np.savez_compressed(tmp_path / "b.npz", data=np.zeros((2, 96, 96), np.uint8))
    np.save(tmp_path / "a.npy", sound[:9])
    files += tmp_path.glob("*.np?")

    def seen(path):
        if path.suffix == ".npz":
            return list(lips.rows(path, lips.LipOptions()))
        return [each.grey(each.size / 2, 1 + 0.3j, 8) for _, each in video.pictures(path)]

    readers = playable.length, seen, lambda p: list(voice.rows(p)), lambda p: photos.photo(p, 8)
    for path in files:
        whole, rng = path.read_bytes(), random.Random(path.name)
        for turn in range(16):
            content = bytearray(whole[: rng.randrange(len(whole))] if turn % 4 == 0 else whole)
            for _ in range(turn % 4 * 2):
                at = rng.randrange(-min(len(whole), 600), min(len(whole), 600))
                content[at] = rng.choice([0, 255, rng.randrange(256)])
            path.write_bytes(content)
            for read in readers:
                with suppress(MediaError):
                    read(path)
