"""What a network is made of and how it is trained, and changing either by name."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from difflib import get_close_matches
from typing import Any, Self, TypeVar, get_args, get_origin

from lipwise.errors import UsageError

Value = TypeVar("Value")

PARTS = ("stem", "trunk", "temporal", "attention")  # that can be hypercomplex
_MOST_ITEMS = 64  # in a setting that is a list


def _within(default: Value, low: float, high: float) -> Value:
    return field(default=default, metadata={"range": (low, high)})


def _one_of(default: Value, *choices: str) -> Value:
    return field(default=default, metadata={"choices": choices})


@dataclass(frozen=True)
class Architecture:
    """Parts are named by their keys in the tables of `lipwise.nets`. A size of 0 is the part's own.

    Model files hold these fields, so a new one needs a default that changes nothing.
    """

    stem: str
    trunk: str
    temporal: str
    width: int = _within(512, 4, 8192)  # inside the temporal network
    dilations: tuple[int, ...] = _within((1, 2, 4, 8), 1, 256)  # one for each temporal block
    activation: str = "relu"
    attention: str | None = None
    dropout: float = _within(0.0, 0, 0.95)
    roughness: float = _within(0.0, 0, 2)  # of the changes that the evened stem and "spectral" make
    kernel: int = _within(0, 0, 63)  # of a temporal block
    expansion: int = _within(0, 0, 16)  # of its width, in its middle
    kernels: tuple[int, ...] = _within((), 0, 63)  # where a block has several
    depth: int = _within(0, 0, 64)  # temporal blocks, in place of `dilations`
    features: int = _within(0, 0, 8192)  # for each frame, out of the trunk; 0 for `width`
    ratio: float = _within(0.75, 0.01, 1)  # the share of the channels that a partial block works on
    location: int = _within(4, 1, 5)  # of the attention in a block
    reduction: int = _within(0, 0, 512)  # of the attention's hidden width
    attention_kernel: int = _within(0, 0, 63)
    scale: float = _within(1.0, 0.01, 100)  # of the output of SSE
    gate: str = "sigmoid"  # of SBA
    causal: bool = False
    boundary: bool = False  # the temporal network is told which frames are the word's
    hypercomplex: int = _within(0, 0, 128)  # n; 0 for dense layers
    hypercomplex_parts: tuple[str, ...] = _one_of(PARTS[1:], *PARTS)
    stem_fill: str = _one_of("zero", "zero", "repeat")  # the further channels of such a stem
    use: str = _one_of("lips", "lips", "voice", "both")
    voice: str = "resnet18-1d"  # the voice's trunk

    @property
    def streams(self) -> tuple[str, ...]:
        return ("lips", "voice") if self.use == "both" else (self.use,)

    @property
    def trunk_width(self) -> int:
        return self.features or self.width

    def factors(self, part: str) -> int:
        """The n of that part's layers; 1 where they are dense."""
        return max(self.hypercomplex * (part in self.hypercomplex_parts), 1)


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. The defaults are the thesis's."""

    optimizer: str = _one_of("adamw", "adamw", "muon", "sgd")
    rate: float = _within(3e-4, 1e-9, 10)  # the highest learning rate
    decay: float = _within(1e-4, 0, 10)
    epochs: int = _within(80, 1, 100_000)
    batch: int = _within(32, 1, 65_536)  # clips of 29 frames, or as many frames in other clips
    smoothing: float = _within(0.0, 0, 0.9)  # of the labels
    mixup: float = _within(0.4, 0, 10)  # the Beta distribution's alpha
    time_mask: int = _within(14, 0, 1000)  # the most frames hidden
    warp: float = _within(0.0, 0, 1)  # the most change of scale, as a share, and of roll in radians
    stretch: float = _within(0.0, 0, 1)  # the most change of speed, as a share
    babble: tuple[int, ...] = _within((-5, 0, 5, 10, 15, 20), -30, 60)  # dB; or else clean
    warm_up: float = _within(0.0, 0, 1)  # the share of the schedule over which the rate rises
    by_epoch: bool = True  # set the rate, and validate, once an epoch
    kaiming: bool = True  # start from the reference code's weights, not PyTorch's
    dropout_from: float = _within(0.0, 0, 1)  # shares of the schedule: late dropout
    dropout_until: float = _within(1.0, 0, 1)  # and early
    mixed_precision: str = _one_of("auto", "auto", "off", "bfloat16", "float16")
    distillation: float = _within(0.5, 0, 1)  # the teacher's share of the loss
    temperature: float = _within(2.0, 0.1, 100)  # of the teacher's answers


RECIPES = {
    "lean": Recipe(
        *("muon", 7e-3, 0.4, 60, 24, 0.1),
        mixup=0.2,
        time_mask=4,
        warp=0.1,
        stretch=0.1,
        warm_up=0.05,
        by_epoch=False,
        kaiming=False,
    ),
    "chapter3": Recipe("adamw", 3e-4, 1e-2, epochs=100),
    "chapter4": Recipe("adamw", 5e-4, 1e-4),
    "chapter5": Recipe("sgd", 0.02, 1e-4),
}
_FIELDS = {each.name: (kind, each) for kind in (Architecture, Recipe) for each in fields(kind)}
_TRUTH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Design:
    """A network and its recipe."""

    name: str  # a preset's, with any changes to it
    architecture: Architecture
    recipe: Recipe
    # The settings that were changed. Runs are named after a design's repr, so they stay out of it.
    changes: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def changed(self, settings: Mapping[str, object]) -> Self:
        """Values may be given as typed: "1,2,4" or "true". `recipe` names a whole recipe."""
        given = {key.strip().lower().replace("-", "_"): value for key, value in settings.items()}
        parts: dict[type, Any] = {Architecture: self.architecture, Recipe: self.recipe}
        said = []
        if name := given.pop("recipe", None):
            parts[Recipe] = named("recipe", str(name), RECIPES)
            said.append(f"recipe={name}")
        for key, value in given.items():
            kind, about = named("setting", key, _FIELDS)
            if (value := _checked(about, value)) != getattr(parts[kind], key):
                parts[kind] = replace(parts[kind], **{key: value})
                said.append(f"{key}={_typed(value)}")
        if "dilations" in given and "depth" not in given:
            parts[Architecture] = replace(parts[Architecture], depth=0)
        changes = (*self.changes, *(each.partition("=")[0] for each in said))
        return type(self)(" ".join([self.name, *said]), parts[Architecture], parts[Recipe], changes)


def named(what: str, name: str, table: Mapping[str, Value]) -> Value:
    """Look a name up in any letter case, or refuse with the near ones."""
    key = name.strip().lower()
    if key in table:
        return table[key]
    raise UsageError(f"there is no {what} {name!r}; try {', '.join(near(key, table))}")


def near(name: str, known: Iterable[str]) -> list[str]:
    known = list(known)
    holding = [each for each in known if name and name in each]
    return list(dict.fromkeys([*get_close_matches(name, known, 4), *holding]))[:8] or known[:24]


def pairs(words: Iterable[str]) -> dict[str, str]:
    """Settings from words such as `width=256`."""
    found = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise UsageError(f"{word!r} is not a setting; write KEY=VALUE, such as width=256")
        found[key] = value
    return found


def _checked(about: "Field[Any]", value: object) -> Any:
    if get_origin(about.type) is not tuple:
        return _single(about, about.type, value)
    items = value if isinstance(value, list | tuple) else str(value).replace(",", " ").split()
    items = [] if list(map(str.lower, map(str, items))) == ["none"] else items
    if len(items) > _MOST_ITEMS:
        raise UsageError(f"{about.name} has {len(items):,} values; give at most {_MOST_ITEMS}")
    return tuple(_single(about, get_args(about.type)[0], item) for item in items)


def _single(about: "Field[Any]", kind: object, value: object) -> Any:
    text, problem = str(value).strip().lower(), f"{about.name} is {value!r}"
    if kind is bool:
        if text not in _TRUTH:
            raise UsageError(f"{problem}; give true or false")
        return _TRUTH[text]
    if kind in (int, float):
        low, high = about.metadata["range"]
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not low <= number <= high or (kind is int and number % 1):
            whole = "whole " * (kind is int)
            raise UsageError(f"{problem}; give a {whole}number from {low:g} to {high:g}")
        return int(number) if kind is int else number
    if text not in about.metadata.get("choices", [text]):
        raise UsageError(f"{problem}; choose one of {', '.join(about.metadata['choices'])}")
    return None if text in ("none", "") and kind is not str else text


def _typed(value: object) -> str:
    if isinstance(value, tuple):
        return ",".join(map(str, value)) or "none"
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
