"""The named architectures, their recipes and the bundled models: plain data, with no PyTorch."""

from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from lipwise.errors import UsageError


@dataclass(frozen=True)
class Architecture:
    """The parts of a network, each named by its key in a table of `lipwise.nets`."""

    stem: str
    trunk: str
    temporal: str
    width: int  # features for each frame, out of the trunk and inside the temporal network
    dilations: tuple[int, ...]  # one for each temporal block
    activation: str = "relu"
    attention: str | None = None
    dropout: float = 0.0
    kernel: int = 7  # of a temporal block's depthwise convolutions
    expansion: int = 6  # of its width, in its middle


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. The defaults are the thesis's augmentations."""

    optimizer: str
    rate: float  # the highest learning rate
    decay: float
    epochs: int = 80
    batch_frames: int = 32 * 29
    smoothing: float = 0.0  # of the labels
    mixup: float = 0.4  # the Beta distribution's alpha
    time_mask: int = 14  # the most frames hidden
    warp: float = 0.0  # the most change of scale, as a share, and of roll, in radians
    stretch: float = 0.0  # the most change of speed, as a share


@dataclass(frozen=True)
class Preset:
    name: str
    summary: str
    parameters: int  # with 500 classes
    macs: int  # multiply-adds for one clip of 29 frames
    architecture: Architecture
    recipe: Recipe


@dataclass(frozen=True)
class Bundled:
    """A model that is installed with lipwise."""

    name: str
    summary: str
    parameters: int
    macs: int  # multiply-adds for as long a clip: 1.16 s


BUNDLED_FOLDER = Path(__file__).with_name("bundled")
BUNDLED = {
    model.name: model
    for model in (
        Bundled("lips-encoder", "bundled: what teach matches lips by", 530_496, 63_118_848),
        Bundled("voice-encoder", "bundled: what teach matches a voice by", 335_584, 23_403_232),
    )
}
DEFAULT = "lean"
PRESETS = {
    preset.name: preset
    for preset in (
        Preset(
            "lean",
            "the default: trains in minutes on two cores",
            409_220,
            18_622_644,
            Architecture(
                "folded", "lean", "star-v", 128, (1, 2, 4, 1), dropout=0.1, kernel=5, expansion=2
            ),
            Recipe("muon", 7e-3, 0.4, 60, 700, 0.1, mixup=0.2, time_mask=4, warp=0.1, stretch=0.1),
        ),
        Preset(
            "mobilenetv4-star-eca",
            "the final model of Panagos (2025): MobileNetV4-S, Star-V blocks and ECA",
            14_097_000,
            2_032_938_452,
            Architecture("b", "mobilenetv4-s", "star-v", 512, (1, 2, 4, 8), "relu", "eca", 0.05),
            Recipe("sgd", 0.02, 1e-4),
        ),
        Preset(
            "resnet18-dctcn",
            "the usual choice (Ma et al., 2021): ResNet-18 and a densely connected TCN",
            52_548_532,
            10_230_601_204,
            Architecture("a", "resnet18", "dc-tcn", 512, (1, 2, 5), "swish", dropout=0.2),
            Recipe("adamw", 3e-4, 1e-2, epochs=100),
        ),
    )
}


def preset(name: str) -> Preset:
    if name.lower() in PRESETS:
        return PRESETS[name.lower()]
    choices = get_close_matches(name.lower(), PRESETS) or PRESETS
    raise UsageError(f"there is no architecture {name!r}; try {', '.join(choices)}")


def models() -> list[Preset | Bundled]:
    """The architectures that `train` can build, the default first; then the bundled models."""
    return [*PRESETS.values(), *BUNDLED.values()]
