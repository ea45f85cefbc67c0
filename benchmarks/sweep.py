"""Every preset: a training step, its export at three lengths, and its time against PyTorch."""

from harness import Row
from probes import export_error, stepped

from lipwise.presets.table import ROWS
from lipwise.training.timing import timed


def measure(bench):
    for name, (design, _) in ROWS.items():
        error = export_error(stepped(design.architecture), (1, 12, 29))
        assert error < 1e-3, (name, error)
        _, times = timed(design.architecture)
        yield Row(
            f"`{name}`",
            f"{times['int8']:.1f} ms; in float {times['float32']:.1f}",
            f"{times['eager']:.1f} ms",
            f"{times['eager'] / times['int8']:.1f}x",
        )
