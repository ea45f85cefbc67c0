"""The settings of an acoustic analysis, and their presets."""

from dataclasses import dataclass

from lipwise.errors import UsageError
from lipwise.frames import SAMPLE_RATE

KINDS = ("logmel", "mfcc", "plp")
NORMALISATIONS = ("none", "sliding", "recording")


@dataclass(frozen=True)
class Analysis:
    """The arithmetic is Kaldi's throughout; only these numbers differ between presets."""

    kind: str = "mfcc"
    rate: int | None = SAMPLE_RATE  # samples a second; None keeps the recording's own
    window: float = 0.025  # seconds
    hop: float = 0.01  # seconds
    centred: bool = True  # frame k is centred on hop k; if not, only whole windows make frames
    bands: int = 40
    low: float = 20.0  # Hz at which the first band starts; the last ends at half the rate
    coefficients: int = 13
    energy: bool = False  # the frame's log energy takes the place of the first coefficient
    pitch: bool = False  # adds two columns: the pitch in Hz, and how periodic the frame is
    deltas: int = 0  # 1 adds the slope of every column, and 2 the slope of that too
    normalise: str = "none"  # each column to mean 0 and variance 1, over 3 s or the recording

    def __post_init__(self) -> None:
        for name, known in (("kind", KINDS), ("normalise", NORMALISATIONS), ("deltas", (0, 1, 2))):
            if (value := getattr(self, name)) not in known:
                raise UsageError(f"{name} is {value!r}; use one of {', '.join(map(str, known))}")
        if not 2 <= self.bands <= 256:
            raise UsageError(f"bands is {self.bands}; give a number from 2 to 256")
        if self.kind != "logmel" and not 2 <= self.coefficients <= self.bands:
            raise UsageError(
                f"coefficients is {self.coefficients}; give a number from 2 to the {self.bands} "
                "of the bands"
            )
        if not 0.001 <= self.hop <= self.window <= 1:
            raise UsageError("window and hop are seconds, with 0.001 <= hop <= window <= 1")
        if self.rate is not None and not 2000 <= self.rate <= 384_000:
            raise UsageError(f"rate is {self.rate}; give 2000 to 384000 samples a second")


PRESETS = {
    "default": Analysis(),
    "kaldi": Analysis(rate=None, centred=False, bands=23, energy=True),  # with no dither
}
