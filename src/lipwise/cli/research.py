"""The commands that compare and list networks."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lipwise
from lipwise.cli.options import (
    Cluster,
    Cropped,
    Epochs,
    Face,
    Json,
    Minutes,
    RecipeName,
    Settings,
    Use,
    Val,
)
from lipwise.cli.output import say, say_json, short, table
from lipwise.cli.progress import Display
from lipwise.cli.training import resumable, settings_of
from lipwise.results import Comparison


def compare(
    arch: Annotated[
        list[str],
        Option(
            metavar="NAME", help="A preset, a TOML file or a list, such as table-6.2; repeat it."
        ),
    ],
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="Labelled clips; without them, only time.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the table, plot and models.")] = Path(
        "lipwise-compare"
    ),
    recipe: RecipeName = None,
    settings: Settings = None,
    val: Val = None,
    test: Annotated[
        Path | None, Option(metavar="DATA", help="To measure on; by default, the validation data.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Runs of each.")] = 3,
    minutes: Minutes = None,
    epochs: Epochs = None,
    cluster: Cluster = None,
    use: Use = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Time several networks on this machine and, given DATA, train each over several seeds."""
    with resumable(), Display() as progress:
        rows = lipwise.compare(
            arch,
            data,
            out=out,
            settings=settings_of(settings, recipe=recipe, use=use),
            val=val,
            test=test,
            seeds=seeds,
            minutes=minutes,
            epochs=epochs,
            face=face,
            cropped=cropped,
            cluster=cluster,
            progress=progress,
        )
    if json:
        for row in rows:
            say_json(asdict(row))
        return
    cells = [_cells(row) for row in rows]
    table(list(cells[0]), [list(row.values()) for row in cells], "<" + ">" * (len(cells[0]) - 1))
    say(f"Wrote comparison.csv and comparison.png in {short(out.absolute())}.")


def _cells(row: Comparison) -> dict[str, str]:
    times = {
        "float32": row.float32_ms,
        "int8": row.int8_ms,
        "eager": row.eager_ms,
        "GPU": row.gpu_ms,
    }
    cells = {"name": row.name, "parameters": f"{row.parameters:,}"}
    cells["multiply-adds"] = f"{row.macs / 1e9:.3f} G"
    cells |= {name: f"{taken:.1f} ms" for name, taken in times.items() if taken is not None}
    if row.runs:
        cells["file"] = f"{row.megabytes:.1f} MB"
        cells["accuracy"] = f"{row.accuracy:.1%}"
        cells["95% interval"] = f"{row.low:.1%}-{row.high:.1%}"
    return cells


def models(json: Json = False) -> None:
    """List the architectures, sized for 500 words and 29 frames, and the bundled models."""
    found = lipwise.models()
    if json:
        for preset in found:
            say_json({k: getattr(preset, k) for k in ("name", "parameters", "macs", "summary")})
        return
    rows = [[p.name, f"{p.parameters:,}", f"{p.macs / 1e9:.3f} G", p.summary] for p in found]
    table(["name", "parameters", "multiply-adds", ""], rows, "<>><")
