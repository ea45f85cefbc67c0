"""The networks, in PyTorch, built from the parts that an `Architecture` names."""

from collections.abc import Callable
from typing import Any

from torch import nn

from lipwise.errors import UsageError
from lipwise.nets.attention import ATTENTIONS
from lipwise.nets.layers import Timed
from lipwise.nets.network import Network
from lipwise.nets.temporal import TEMPORALS
from lipwise.nets.trunks import TRUNKS
from lipwise.presets.settings import named

__all__ = ["Network", "Timed", "register"]

_TABLES: dict[str, dict[str, Any]] = {
    "trunk": TRUNKS,
    "temporal": TEMPORALS,
    "attention": ATTENTIONS,
}


def register(part: str, name: str, build: Callable[..., nn.Module]) -> None:
    """Add a trunk, a temporal network or an attention, for the setting of that name to choose.

    A trunk is `build(stem, architecture)`, and the others `build(channels, architecture)`.
    """
    table = named("part", part, _TABLES)
    if getattr(table.get(name.lower()), "__module__", "").startswith(("lipwise.", "functools")):
        raise UsageError(f"lipwise has a {part} named {name!r}; choose another name")
    table[name.lower()] = build
