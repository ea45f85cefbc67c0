"""A plot of accuracy against latency and size or, with nothing trained, of latency against size."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogFormatter

from lipwise.results import Comparison
from lipwise.storage import replacing

_MARKERS = "osD^vP*X"
_LEGEND_ROWS = 24


def write_comparison(path: Path, rows: Sequence[Comparison]) -> None:
    sizes = "parameters (millions)", [row.parameters / 1e6 for row in rows]
    times = [("CPU latency (ms)", [row.milliseconds for row in rows])]
    if rows[0].gpu_ms is not None:
        times.append(("GPU latency (ms)", [row.gpu_ms or 0 for row in rows]))
    accuracies = "accuracy (%)", [100 * (row.accuracy or 0) for row in rows]
    trained = rows[0].accuracy is not None
    panels = [(x, accuracies) for x in (*times, sizes)] if trained else [(sizes, y) for y in times]
    styles = [(f"C{k % 10}", _MARKERS[k // 10 % len(_MARKERS)]) for k in range(len(rows))]
    columns = -(-len(rows) // _LEGEND_ROWS)
    with rc_context({"text.parse_math": False}):
        figure = Figure((4.5 * len(panels) + 4 * columns, 5.2), dpi=110, layout="constrained")
        grid = figure.subplots(1, len(panels), squeeze=False)[0]
        for axes, ((across, xs), (up, ys)) in zip(grid, panels, strict=True):
            for row, x, y, (colour, marker) in zip(rows, xs, ys, styles, strict=True):
                axes.plot(x, y, marker, color=colour)
                if row.low is not None and row.high is not None:
                    axes.vlines(x, 100 * row.low, 100 * row.high, colour, alpha=0.5)
            axes.set(xlabel=across, ylabel=up)
            axes.grid(alpha=0.3)
            if max(xs) > 10 * min(xs):
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:g}")
                axes.xaxis.set_minor_formatter(LogFormatter(labelOnlyBase=True))
        handles = [Line2D([], [], color=c, marker=m, linestyle="") for c, m in styles]
        names = [row.name[:70] for row in rows]
        figure.legend(handles, names, loc="outside right upper", ncols=columns, fontsize=8)
        with replacing(path, durable=False) as file:
            figure.savefig(file, format="png")
