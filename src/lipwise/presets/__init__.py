"""The named architectures, their recipes and the bundled models: plain data, with no PyTorch."""

import json
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from lipwise.errors import DataError, UsageError
from lipwise.presets.settings import Architecture, Design, Recipe, named, pairs
from lipwise.textfiles import text_of

__all__ = ["Architecture", "Design", "Listed", "Recipe", "design", "models"]

DEFAULT = "lean"
SENTENCES = {use: f"sentences-{use}" for use in ("lips", "voice", "both")}  # the defaults for them
BUNDLED_FOLDER = Path(__file__).parents[1] / "bundled"
SIZES = Path(__file__).with_name("sizes.json")  # written by `python -m recipes.sizes`
MAX_TOML_BYTES = 64 << 10

_DOTS = 200  # on a line. tomllib takes memory by the square of the parts of a dotted key.
_SECTIONS = ("architecture", "recipe")


@dataclass(frozen=True)
class Listed:
    """A preset, sized for 500 classes, or a model that is installed with lipwise."""

    name: str
    summary: str
    parameters: int
    macs: int  # multiply-adds for one clip of 29 frames, or 1.16 s


BUNDLED = {
    model.name: model
    for model in (
        Listed("grid", "bundled: reads GRID's sentences from the lips", 1_447_336, 64_042_168),
        Listed("lips-encoder", "bundled: what teach matches lips by", 530_496, 63_118_848),
        Listed("voice-encoder", "bundled: what teach matches a voice by", 335_584, 23_403_232),
    )
}


def models() -> list[Listed]:
    """The architectures that `train` can build, the default first; then the bundled models."""
    from lipwise.presets.keywords import NETWORKS
    from lipwise.presets.table import ROWS

    sizes = json.loads(SIZES.read_bytes())
    presets = (
        Listed(name, each.summary, *sizes[name])
        for table in (ROWS, NETWORKS)
        for name, each in table.items()
    )
    return [*presets, *BUNDLED.values()]


def design(arch: str | PathLike[str]) -> Design:
    """From a TOML file, or from a preset's name, which KEY=VALUE words may follow."""
    from lipwise.presets.table import ROWS

    if (changes := changes_in(arch)) is None:
        return _from_file(Path(arch))
    name, *_ = str(arch).split() or [""]
    return named("architecture", name, ROWS).design.changed(changes)


def changes_in(arch: str | PathLike[str]) -> dict[str, str] | None:
    """The settings that follow a preset's name; None for a file."""
    return None if str(arch).lower().endswith(".toml") else pairs(str(arch).split()[1:])


def _from_file(path: Path) -> Design:
    try:
        text = text_of(path, MAX_TOML_BYTES)
        if any(line.count(".") > _DOTS for line in text.split("\n")):
            raise UsageError(f"has a line with over {_DOTS} dots; write KEY = VALUE on each")
        settings = _flat(tomllib.loads(text))
        base = str(settings.pop("preset", DEFAULT))
        if base.lower().endswith(".toml"):
            raise UsageError("its preset is another file; name one of `lipwise models`")
        return replace(design(base).changed(settings), name=path.stem)
    except DataError as error:
        raise UsageError(str(error)) from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: is not TOML ({error}); put names in quotes") from error
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from error


def _flat(table: Mapping[str, Any]) -> dict[str, Any]:
    """Settings may stand at the top or under headings. Under [recipe], `name` names a recipe."""
    flat: dict[str, Any] = {}
    for heading, content in table.items():
        section = heading.lower() in _SECTIONS and isinstance(content, dict)
        for key, value in content.items() if section else [(heading, content)]:
            key = "recipe" if (heading.lower(), key.lower()) == ("recipe", "name") else key.lower()
            if key in flat:
                raise UsageError(f"sets {key} twice; remove one")
            flat[key] = value
    return flat
