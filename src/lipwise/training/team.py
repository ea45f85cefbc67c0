"""The processes that train one network together, as `torchrun` starts them; as a rule, one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

Value = TypeVar("Value")

_PATIENCE = timedelta(days=2)  # one machine may still be cropping while the others wait


@dataclass(frozen=True)
class Team:
    rank: int = 0  # the first leads: it keeps the time and writes the files
    size: int = 1
    local_rank: int = 0  # among those on this machine
    local_size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @property
    def device(self) -> torch.device:
        kind = torch.accelerator.current_accelerator(check_available=True)
        if kind is None:
            return torch.device("cpu")
        return torch.device(kind.type, self.local_rank % torch.accelerator.device_count())

    def agreed(self, value: Value) -> Value:
        """The leader's value."""
        box = [value]
        if self.size > 1:
            distributed.broadcast_object_list(box, 0, device=torch.device("cpu"))
        return box[0]

    def gathered(self, value: Value) -> list[Value]:
        """Everyone's value, once everyone has one."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def sharing(self, network: nn.Module) -> nn.Module:
        """The network, with its gradients averaged over the team."""
        if self.size == 1:
            return network
        return DistributedDataParallel(network, forward_sync_buffers=False)

    def level(self, network: nn.Module) -> None:
        """Give everyone the leader's running statistics."""
        for buffer in network.buffers() if self.size > 1 else ():
            distributed.broadcast(buffer, 0)


@contextmanager
def joined() -> Iterator[Team]:
    names = {"RANK": 0, "WORLD_SIZE": 1, "LOCAL_RANK": 0, "LOCAL_WORLD_SIZE": 1}
    team = Team(*(int(os.environ.get(name, default)) for name, default in names.items()))
    if team.size == 1 or distributed.is_initialized():
        yield team if team.size > 1 else Team()
        return
    backend = "gloo"
    if team.device.type == "cuda":
        torch.cuda.set_device(team.device)
        backend = "cpu:gloo,cuda:nccl"
    distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield team
    finally:
        distributed.destroy_process_group()
