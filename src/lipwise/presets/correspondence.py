"""The variants of the correspondence autoencoder. The published sizes are Kamper's, for MFCCs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variant:
    form: str
    encoder: tuple[int, ...]  # the widths of its hidden layers
    decoder: tuple[int, ...]
    size: int | None  # of the bottleneck; None adds the encoder's output to its input instead
    batch: int  # pairs of frames, or of words
    rate: float
    plain_epochs: int  # of rebuilding the input itself
    epochs: int  # of rebuilding the partner
    least_steps: int = 0  # on pairs, unless the epochs are given
    most_steps: int = 10**9
    contrast: float = 0.0  # the weight of telling the partner from the rest of the batch
    anchor: float = 0.0  # and of staying near the input


FORMS = {
    "frame": {
        "residual": Variant("frame", (256, 256), (128,), None, 256, 3e-3, 1, 12, 300, 6000, 1, 0.3),
        "published": Variant("frame", (100,) * 7, (100,), 13, 2048, 2e-3, 5, 120),
    },
    "recurrent": {
        "residual": Variant("recurrent", (128,), (64,), None, 32, 3e-3, 1, 12, 300, 1500, 1, 0.3),
        "published": Variant("recurrent", (400,) * 3, (400,) * 3, 130, 300, 1e-3, 100, 10),
    },
}
