"""The speech networks that predict keywords, as data."""

from dataclasses import dataclass
from typing import NamedTuple


class Layer(NamedTuple):
    """A convolution over time."""

    width: int
    kernel: int
    dilation: int = 1
    pool: int = 1  # frames of which only the greatest goes on


@dataclass(frozen=True)
class Listening:
    summary: str
    features: str  # that it takes, unless others are named
    layers: tuple[Layer, ...]
    # With a dense layer, the greatest of each channel is classified. Without, each frame is, over
    # `kernel` frames, and a word's score is the log of the sum of the exponentials.
    dense: int = 0
    kernel: int = 1
    mean: bool = False  # that sum is divided by the number of frames
    modern: bool = False  # batch norm, skips, dropout and Muon; else plain layers and Adam
    rate: float = 1e-3
    batch: int = 16
    epochs: int = 15

    @property
    def pooling(self) -> str:
        return "peaks" if self.dense else "mean" if self.mean else "sum"


DEFAULT = "locating"
NETWORKS = {
    "locating": Listening(
        "keywords, the default: evidence for each word at each moment",
        "encoder",
        (Layer(128, 3, pool=2), Layer(128, 3), Layer(128, 3), Layer(128, 3, 2), Layer(128, 3, 2)),
        modern=True,
        rate=4e-3,
        batch=32,
        epochs=70,
    ),
    # Kamper, Settle, Shakhnarovich and Livescu, 2017.
    "cnn": Listening(
        "keywords: pools over all time",
        "mfcc",
        (Layer(64, 9, pool=3), Layer(256, 10, pool=3), Layer(1024, 11)),
        dense=4096,
        rate=3e-4,
    ),
    # Palaz, Synnaeve and Collobert, 2016, at the sizes of the same paper.
    "psc": Listening(
        "keywords: the locating form of cnn",
        "mfcc",
        (Layer(96, 9), *[Layer(96, 10)] * 4),
        kernel=10,
        mean=True,
    ),
}
