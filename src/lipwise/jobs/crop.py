"""Writing mouth crops, so that a person can see what the network sees."""

from collections.abc import Callable, Iterator
from os import PathLike
from pathlib import Path

import numpy as np

from lipwise.corpora import Data, Record, records
from lipwise.frames import CROP, Span
from lipwise.jobs.choices import output_names
from lipwise.jobs.cluster import prepare_on
from lipwise.jobs.recordings import each_record
from lipwise.media.write import write_video
from lipwise.reports.sheet import MOST_CROPS, write_sheet
from lipwise.results import Cropping, OnProgress, followed, ignore
from lipwise.storage import replacing
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions
from lipwise.streams.signal import Signal

_VIDEO_QUALITY = 8  # near enough lossless to be read again with --cropped


@cache.in_use()
def crop(
    data: Data,
    out: str | PathLike[str],
    *,
    face: int = 1,
    cropped: bool = False,
    cluster: str | None = None,
    progress: OnProgress = ignore,
) -> list[Cropping]:
    """Write each clip's crops as an array, a video and a contact sheet, in DATA's own tree.

    `cluster` is the address of a Dask scheduler whose workers find the mouths.
    """
    found = records(data, keep_going=True)
    names = output_names(found, Path(out).absolute())
    options = LipOptions(face, cropped)
    if cluster:
        prepare_on(cluster, found, ("lips",), options, progress)

    def handler(signal: Signal) -> Callable[[Record, Span], Cropping]:
        return lambda record, span: _write(signal, span, names[record])

    outcomes = followed(found, each_record(found, options.signal, handler), "Cropping", progress)
    return [
        outcome if isinstance(outcome, Cropping) else Cropping(record.path, error=str(outcome))
        for record, outcome in outcomes
    ]


def _write(signal: Signal, span: Span, name: Path) -> Cropping:
    # Never the bare name with .mp4, which could be the recording itself.
    array, video, sheet = (Path(f"{name}.mouth{suffix}") for suffix in (".npy", ".mp4", ".png"))
    length, seen = span.stop - span.first, 0
    with replacing(array, durable=False) as file:
        header = {"descr": "|u1", "fortran_order": False, "shape": (length, CROP, CROP)}
        np.lib.format.write_array_header_1_0(file, header)
        for crops, weights in signal.chunks(span):
            file.write(crops.tobytes())
            seen += int((weights == 1).sum())

    def pictures() -> Iterator[np.ndarray]:
        for crops, _ in signal.chunks(span):
            yield from crops

    write_video(video, pictures(), quality=_VIDEO_QUALITY)
    shown = range(span.first, span.stop, -(-length // MOST_CROPS))
    cells = ((frame / signal.rate, *signal.read(frame, frame + 1)) for frame in shown)
    write_sheet(sheet, [(seconds, crops[0], weights[0]) for seconds, crops, weights in cells])
    return Cropping(signal.source, length, seen, array, video, sheet)
