"""The thesis's final model and six other families, trained briefly on the GRID words."""

from harness import Row

import lipwise

FAMILIES = (
    "mobilenetv4-star-eca",
    "shufflenet05-tcn",
    "starnet-star",
    "inceptionnext-plain",
    "ghost-ghost-mstcn",
    "mobilenetv2-plain",
    "ghost-g3-partial-fasternet",
)


def on_grid(bench, archs, **options):
    grid = bench.data / "grid"
    rows = lipwise.compare(
        archs,
        grid / "words-train.csv",
        val=grid / "words-val.csv",
        test=None if bench.tuning else grid / "words-test.csv",
        out=bench.work / "compare",
        **options,
    )
    for row in rows:
        interval = f"({row.low:.1%}-{row.high:.1%})"
        yield Row(f"`{row.name}`", f"{row.accuracy:.1%} {interval}, {row.precision}")


def measure(bench):
    settings = {"recipe": "lean", "rate": 3e-3, "batch": 8}
    for name in FAMILIES:
        yield from on_grid(bench, name, settings=settings, epochs=2, seeds=1)
