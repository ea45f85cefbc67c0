"""One run of training, whatever its task: the network, its checkpoint and its schedule."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor, nn

from lipwise.errors import DataError, ModelError
from lipwise.nets import Network
from lipwise.nets.hypercomplex import Kronecker
from lipwise.nets.sizes import size_of
from lipwise.presets import Design
from lipwise.recognizers.examples import Example
from lipwise.results import OnProgress, Progress, notify
from lipwise.storage import scratch, writing
from lipwise.streams.reel import Reel
from lipwise.tables import write_table
from lipwise.training import loop
from lipwise.training.checkpoint import State, weights_of
from lipwise.training.loading import Fed, Source, fed, half_precision
from lipwise.training.optimizers import OPTIMIZERS
from lipwise.training.stored import Stored
from lipwise.training.team import Team

_LEAST_STEPS = 400  # an epoch of a small set is only a step or two
_FINE_TUNING_RATE = 0.3  # of the recipe's


@dataclass(frozen=True)
class Run:
    """Everything about a run, other than the examples."""

    design: Design
    out: Path
    seed: int
    epochs: int | None
    deadline: float  # on the clock of `time.monotonic`; infinite for none
    base: Stored | None  # the model to start from
    teacher: Stored | None
    noise: Sequence[Reel]
    team: Team
    workers: int | None
    curves: Path | None


def checkpoints(out: Path) -> list[Path]:
    """Those left by interrupted runs that were to write `out`."""
    return [
        path for path in out.parent.glob("*.checkpoint") if path.name.rsplit(".", 2)[0] == out.name
    ]


@dataclass(frozen=True)
class Course(Generic[Fed]):
    """What a network is to learn."""

    batches: Source[Fed]
    loss: Callable[[Tensor, Fed], Tensor]  # of the network's scores for a batch
    validate: Callable[[], tuple[float, float]]  # loss and accuracy
    checkpoint: Path


def follow(course: Course[Fed], network: Network, run: Run, report: OnProgress) -> dict[str, Any]:
    """Train by the run's recipe, and say how it went."""
    batches, recipe, team = course.batches, run.design.recipe, run.team
    macs = size_of(network).macs
    placed(network, team.device)
    state = State(network, OPTIMIZERS[recipe.optimizer](network, recipe))
    _resume(state, course.checkpoint, run, report)
    shared, dropouts = team.sharing(network), _dropouts(network.head)
    feed = fed(batches, state.position.step, team, run.workers)

    def loss(step: int) -> Tensor:
        dropping = recipe.dropout_from <= state.position.done + 1e-9 < recipe.dropout_until
        for layer, name, rate in dropouts:
            setattr(layer, name, rate * dropping)
        batch = next(feed)
        return course.loss(shared(batch.inputs, batch.valid).float(), batch)

    def validated() -> None:
        if run.curves and team.leads:
            rows = state.position.curve
            write_table(run.curves, [{"epoch": row["step"] / len(batches), **row} for row in rows])

    steps = (run.epochs or recipe.epochs) * len(batches)
    steps = steps if run.epochs else max(steps, _LEAST_STEPS)
    task = loop.Task(
        loss,
        course.validate,
        steps,
        recipe.rate * (_FINE_TUNING_RATE if run.base else 1),
        run.seed,
        recipe.warm_up,
        (run.epochs or recipe.epochs) * recipe.by_epoch,
        half_precision(recipe.mixed_precision, team.device, macs),
        team,
        validated,
    )
    with closing(feed):
        loop.fit(state, task, run.deadline, course.checkpoint, report)
    report(Progress("Exporting", 0))
    return {
        "epochs": round(state.position.step / len(batches), 2),
        "steps": state.position.step,
        "steps_planned": steps,
        "seed": run.seed,
        "recipe": asdict(recipe),
        "fine_tuned": run.base is not None,
        "distilled": run.teacher is not None,
    }


def fresh(run: Run, labels: list[str], classes: int) -> Network:
    torch.manual_seed(run.seed)
    network = Network(run.design.architecture, classes)
    for layer in network.modules() if run.design.recipe.kaiming else ():
        if isinstance(layer, nn.Conv2d | nn.Linear) and not isinstance(layer, Kronecker):
            linear = isinstance(layer, nn.Linear) or layer.out_channels == 1
            nn.init.kaiming_normal_(layer.weight, mode="fan_in" if linear else "fan_out")
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    if run.base:
        run.base.hand_down(network, labels)
    return network


def placed(network: Network, device: torch.device) -> Network:
    for weight in network.to(device).parameters():
        if weight.ndim == 4:
            weight.data = weight.data.to(memory_format=torch.channels_last)
    return network


def _dropouts(part: nn.Module) -> list[tuple[nn.Module, str, float]]:
    """Each layer that drops, with the name and the value of its rate."""
    return [
        (layer, name, getattr(layer, name))
        for layer in part.modules()
        for kind, name in ((nn.Dropout, "p"), (nn.RNNBase, "dropout"))
        if isinstance(layer, kind)
    ]


def _resume(state: State, checkpoint: Path, run: Run, report: OnProgress) -> None:
    """The leader passes its checkpoint round, since machines need share no disk."""
    team = run.team
    if team.agreed(checkpoint.exists()):
        content = team.agreed(checkpoint.read_bytes() if team.leads and team.size > 1 else b"")
        with scratch() as folder, writing(folder.parent):
            (copy := folder / "copy").write_bytes(content)
            try:
                state.load(checkpoint if team.leads else copy)
            except ModelError as error:
                raise ModelError(f"{checkpoint}: is damaged; delete it to start afresh") from error
        notify(report, f"Resuming an interrupted run at {state.position.done:.0%}.")
    elif checkpoints(run.out):
        notify(report, "Starting afresh: the interrupted run had other examples or settings.")


def checkpoint_for(train: list[Example], val: list[Example], run: Run, network: Network) -> Path:
    """Named after all that defines the run, so that only the same run resumes from it."""
    noise = [reel.key for reel in run.noise]
    digest = hashlib.sha256(repr((run.design, run.seed, run.epochs, noise)).encode())
    for examples in (train, val):
        digest.update(repr(sorted((e.reel.key, e.span, e.text) for e in examples)).encode())
    if len(set(run.team.gathered(digest.digest()))) > 1:
        raise DataError("the processes have different examples or settings; give all the same")
    for weights in (weights_of(network), run.teacher.weights if run.teacher else {}):
        for array in weights.values():
            digest.update(np.ascontiguousarray(array).data)
    return run.out.with_name(f"{run.out.name}.{digest.hexdigest()[:8]}.checkpoint")
