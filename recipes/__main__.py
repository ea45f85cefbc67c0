"""Rebuild the bundled models: python -m recipes DATA"""

import argparse
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from lipwise import __version__, modelfile
from lipwise.cli.progress import Display
from lipwise.presets import BUNDLED_FOLDER
from lipwise.streams.senses import ENCODER_KIND, SENSES
from recipes import grid, lips, speech, voice

RECIPES = {"lips": lips, "voice": voice}


def encoder_file(
    stream: str, built: dict[str, tuple[bytes, dict[str, Any]]], **training: Any
) -> modelfile.ModelFile:
    recipe = RECIPES[stream]
    description = {
        "kind": ENCODER_KIND,
        "name": f"{stream}-encoder",
        "stream": stream,
        "licence": f"Apache-2.0. {recipe.CREDIT}",
        "made_by": f"lipwise {__version__}",
        "preprocessing": SENSES[stream].preprocessing,
        "training": training,
    }
    for label, (_, about) in built.items():
        description[label] = about | {"tuning": asdict(recipe.TUNINGS[label])}
    return modelfile.ModelFile(description, {label: graph for label, (graph, _) in built.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds grid, an4, librispeech and noise")
    parser.add_argument("--out", type=Path, default=BUNDLED_FOLDER, help="a folder")
    parser.add_argument("--only", choices=[*RECIPES, "grid"], help="build one model")
    parser.add_argument("--without", nargs="+", default=[], help="speakers to leave out")
    parser.add_argument("--steps", type=int, help="for a quick trial")
    parser.add_argument("--rows", type=int, help="of each manifest, for a quick trial")
    parser.add_argument("--keep", type=Path, help="a folder for grid's networks, to go on from")
    options = parser.parse_args()
    torch.set_num_threads(1)  # a second thread gains little, and would change the result
    if options.only in (None, "grid"):
        with Display() as progress:
            trial = grid.Trial(options.without, options.rows, options.steps)
            content = grid.build(options.data / "grid", options.keep, trial, progress)
        modelfile.save(content, options.out / "grid.lipwise")
    if options.only == "grid":
        return
    utterances = speech.aligned(options.data, options.without, options.rows)
    for stream in [options.only] if options.only else RECIPES:
        recipe, path = RECIPES[stream], options.out / f"{stream}-encoder.lipwise"
        plans = [replace(plan, steps=options.steps or plan.steps) for plan in recipe.PLANS]
        torch.manual_seed(0)
        with Display() as progress:
            built = recipe.build(utterances, options.data, plans, progress)
        modelfile.save(
            encoder_file(stream, built, plans=list(map(asdict, plans)), without=options.without),
            path,
        )


if __name__ == "__main__":
    main()
