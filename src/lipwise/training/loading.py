"""Keeping a device fed: batches made ahead by other processes, and mixed precision."""

import sys
from collections.abc import Generator
from itertools import count
from typing import Protocol, Self, TypeVar

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from lipwise.runtime import usable_cores
from lipwise.training.team import Team

_MOST_WORKERS = 12
_WORTH_BFLOAT16 = 2e8  # multiply-adds for a clip, under which converting costs what it saves


class _Batch(Protocol):
    @property
    def inputs(self) -> dict[str, Tensor]: ...

    @property
    def valid(self) -> Tensor: ...

    def to(self, device: torch.device) -> Self: ...


Fed = TypeVar("Fed", bound=_Batch)
_Made = TypeVar("_Made", bound=_Batch, covariant=True)


class Source(Protocol[_Made]):
    """Gives the batch for any step. Its length is that of an epoch."""

    def __len__(self) -> int: ...

    def __getitem__(self, step: int) -> _Made: ...


def fed(
    batches: Source[Fed], first: int, team: Team, workers: int | None
) -> Generator[Fed, None, None]:
    """Those from step `first` on, whatever the number of `workers`, on the device."""
    device = team.device
    if workers is None:
        spare = usable_cores() // team.local_size - 1
        workers = 0 if device.type == "cpu" else min(max(spare, 0), _MOST_WORKERS)
    workers *= sys.platform == "linux"  # they inherit the examples by forking
    loader = DataLoader[Fed](
        batches,  # type: ignore[arg-type]
        batch_size=None,
        sampler=count(first),
        num_workers=workers,
        multiprocessing_context="fork" if workers else None,
        pin_memory=device.type == "cuda",
        generator=torch.Generator(),  # or it would draw from the one that dropout uses
    )
    return (batch.to(device) for batch in loader)


def half_precision(choice: str, device: torch.device, macs: int) -> torch.dtype | None:
    """What the forward pass works in, if not in float32."""
    if choice != "auto":
        return {"bfloat16": torch.bfloat16, "float16": torch.float16}.get(choice)
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float16
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native and macs > _WORTH_BFLOAT16 else None
