"""Writing pictures as video."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from lipwise.frames import VIDEO_RATE
from lipwise.storage import replacing


def write_video(
    path: Path, pictures: Iterable[np.ndarray], rate: float = VIDEO_RATE, quality: int = 18
) -> None:
    """Write uint8 pictures, grey or RGB, as an H.264 MP4. `quality` runs from 0, best, to 51."""
    with replacing(path, durable=False) as file, av.open(file, "w", format="mp4") as container:
        options = {"crf": str(quality), "preset": "veryfast"}
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        stream.pix_fmt = "yuv420p"
        for index, picture in enumerate(pictures):
            if index == 0:
                stream.height, stream.width = picture.shape[:2]
            frame = av.VideoFrame.from_ndarray(picture, "gray" if picture.ndim == 2 else "rgb24")
            container.mux(stream.encode(frame.reformat(format="yuv420p", dst_color_range="MPEG")))
        container.mux(stream.encode())
