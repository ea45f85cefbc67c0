"""GRID's clips as larger and longer videos."""

from itertools import cycle
from typing import NamedTuple

import av
import numpy as np


class Camera(NamedTuple):
    codec: str
    width: int
    height: int
    rate: int
    megabits: int = 0  # a second; with any, grain is added for the encoder to spend them on


WEBCAM = Camera("libx264", 1280, 720, 25)
PHONE = Camera("libx264", 1920, 1080, 30, 17)
PHONE_4K = Camera("libx265", 3840, 2160, 30, 45)


def enlarge(clips, camera, path):
    """The clips end to end."""
    size, rng = (camera.width, camera.height), np.random.default_rng(0)
    options = {"preset": "veryfast", "x265-params": "log-level=error"}
    grain = rng.integers(0, 5, (3, size[1] * 3 // 2, size[0]), np.uint8) * bool(camera.megabits)
    grains = cycle(grain)
    with av.open(str(path), "w") as target:
        stream = target.add_stream(
            camera.codec, camera.rate, options, width=size[0], height=size[1]
        )
        stream.bit_rate = camera.megabits * 1_000_000
        for clip in clips:
            with av.open(str(clip)) as source:
                frames = [f.to_image().crop((0, 60, 360, 262)) for f in source.decode(video=0)]
            for tick in range(len(frames) * camera.rate // 25):
                small = av.VideoFrame.from_image(frames[tick * 25 // camera.rate])
                planes = small.reformat(*size, "yuv420p").to_ndarray() + next(grains)
                target.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        target.mux(stream.encode())


def repeat(video, times, path):
    """Without encoding it again."""
    stream = None
    with av.open(str(path), "w") as target:
        for turn in range(times):
            with av.open(str(video)) as source:
                original = source.streams.video[0]
                stream = stream or target.add_stream_from_template(original, opaque=True)
                for packet in source.demux(original):
                    if packet.size:
                        packet.pts += turn * original.duration
                        packet.dts += turn * original.duration
                        packet.stream = stream
                        target.mux(packet)
