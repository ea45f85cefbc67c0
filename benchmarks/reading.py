"""`lipwise read` from an empty cache, against only decoding the clips."""

import av
import numpy as np
from everywhere.inputs import manifest
from harness import LIPWISE, PEER, Row, in_turns, run

from lipwise.corpora import Record


def as_mpeg1(clip, folder):
    """As GRID is distributed: 1 Mbit/s, with MP2 sound.

    The H.264 copies have lost the camera's grain, without which the rate stays at half of that.
    """
    path, rng = folder / f"{clip.stem}.mpg", np.random.default_rng(0)
    if path.exists():
        return path
    folder.mkdir(exist_ok=True)
    with av.open(str(clip)) as source, av.open(str(path), "w") as target:
        video = target.add_stream("mpeg1video", 25, width=360, height=288, bit_rate=1_000_000)
        sound = target.add_stream("mp2", 44100, bit_rate=224_000)
        for frame in source.decode(video=0, audio=0):
            if isinstance(frame, av.AudioFrame):
                frame.pts = None
                target.mux(sound.encode(frame))
                continue
            planes = frame.to_ndarray()
            grainy = (planes + rng.normal(0.5, 1.5, planes.shape)).clip(0, 255).astype(np.uint8)
            target.mux(video.encode(av.VideoFrame.from_ndarray(grainy, "yuv420p")))
        target.mux([*video.encode(), *sound.encode()])
    return path


def compare(what, ours, baseline, rounds):
    taken, base = in_turns([lambda c=c: run(*c).seconds for c in (ours, baseline)], rounds)
    return Row(what, f"{taken:.2f} s", f"{base:.2f} s", f"{taken / base:.2f}x as long")


def measure(bench):
    read = (*LIPWISE, "read", "--model", bench.model)
    mpeg1 = [as_mpeg1(clip, bench.work / "mpeg1") for clip in bench.clips]
    for name, clips in (("H.264", bench.clips), ("MPEG-1", mpeg1)):
        decode = (*PEER, "pictures", manifest(bench.work / "clips.csv", map(Record, clips)))
        yield compare(f"100 {name} clips / decoding", (*read, *clips), decode, 5)
