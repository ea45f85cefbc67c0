"""Training a word classifier, from examples to the content of a model file."""

import hashlib
import math
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from lipwise import modelfile
from lipwise.errors import ModelError
from lipwise.modelfile import ModelFile
from lipwise.nets import Network
from lipwise.presets import Preset
from lipwise.recognizers.examples import Example, lengths_of, manner_of
from lipwise.recognizers.words import KIND, PREPROCESSING
from lipwise.results import OnProgress, Progress, notify
from lipwise.training import loop, packaging
from lipwise.training.batches import Batches
from lipwise.training.checkpoint import State, restore, weights_of
from lipwise.training.objective import pooled, training_loss
from lipwise.training.optimizers import OPTIMIZERS

_LEAST_STEPS = 400  # an epoch of a small set is only a step or two
_FINE_TUNING_RATE = 0.3  # of the recipe's


@dataclass(frozen=True)
class Run:
    """Everything that decides the outcome, other than the examples."""

    preset: Preset
    out: Path
    seed: int
    epochs: int | None
    deadline: float  # on the clock of `time.monotonic`; infinite for none
    base: tuple[Path, ModelFile] | None  # the model to start from


def checkpoints(out: Path) -> list[Path]:
    """Those left by interrupted runs that were to write `out`."""
    return [
        path for path in out.parent.glob("*.checkpoint") if path.name.rsplit(".", 2)[0] == out.name
    ]


def train_words(
    train: list[Example], val: list[Example], run: Run, report: OnProgress
) -> ModelFile:
    labels = sorted({example.text for example in train})
    manner, recipe = manner_of(train), run.preset.recipe
    batches = Batches(train, val, labels, manner, recipe, run.seed)
    val_batches = Batches(val, train, labels, manner, recipe, run.seed)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")

    torch.manual_seed(run.seed)
    network = Network(run.preset.architecture, len(labels) + manner.spans)
    if run.base:
        _inherit(network, labels, *run.base)
    description = {
        "kind": KIND,
        "stream": "lips",
        "labels": labels,
        "arch": run.preset.name,
        "architecture": asdict(run.preset.architecture),
        "parameters": sum(weight.numel() for weight in network.parameters()),
        "macs": run.preset.macs,
        "reach": network.front.stem.reach,
        "preprocessing": PREPROCESSING,
        "manner": asdict(manner),
    }
    checkpoint = _checkpoint(train, val, run, network)
    deadline = run.deadline
    if deadline < math.inf:
        deadline -= packaging.seconds_needed(network, batches, val)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    state = State(network, OPTIMIZERS[recipe.optimizer](network, recipe))
    _resume(state, checkpoint, run.out, report)

    def loss(step: int) -> torch.Tensor:
        return training_loss(
            network, batches.augmented(step).to(device), recipe.smoothing, spans=manner.spans
        )

    def validate() -> tuple[float, float]:
        scores, truth = [], []
        for index in range(len(val_batches)):
            batch = val_batches.plain(index).to(device)
            scores.append(pooled(network(batch.crops, batch.valid), batch))
            truth.append(batch.label)
        all_scores, all_truth = torch.cat(scores), torch.cat(truth)
        right = all_scores[:, : len(labels)].argmax(1) == all_truth
        # The scores are calibrated later, so being too sure or too shy is not held against them.
        losses = [cross_entropy(all_scores * sharper, all_truth).item() for sharper in (1, 1.5, 2)]
        return min(losses), right.float().mean().item()

    steps = (run.epochs or recipe.epochs) * len(batches)
    steps = steps if run.epochs else max(steps, _LEAST_STEPS)
    rate = recipe.rate * (_FINE_TUNING_RATE if run.base else 1)
    loop.fit(state, loop.Task(loss, validate, steps, rate, run.seed), deadline, checkpoint, report)
    description["training"] = {
        "examples": len(train),
        "epochs": round(state.position.step / len(batches), 2),
        "steps": state.position.step,
        "steps_planned": steps,
        "seed": run.seed,
        "recipe": asdict(recipe),
        "fine_tuned": run.base is not None,
    }
    report(Progress("Exporting", 0))
    lengths = lengths_of(train, labels, manner)
    return packaging.package(network.cpu(), description, lengths, batches, val)


def _resume(state: State, checkpoint: Path, out: Path, report: OnProgress) -> None:
    if checkpoint.exists():
        try:
            state.load(checkpoint)
        except ModelError as error:
            raise ModelError(f"{checkpoint}: is damaged; delete it to start afresh") from error
        note = f"Resuming an interrupted run at {state.position.done:.0%}."
    elif checkpoints(out):
        note = "Starting afresh: the interrupted run had other examples or settings."
    else:
        return
    notify(report, note)


def _inherit(network: Network, labels: list[str], path: Path, base: ModelFile) -> None:
    """Take all the base's weights, and of its classifier the rows of the words that both know."""
    with modelfile.interpreting(path):
        known = {label: row for row, label in enumerate(base.description["labels"])}
        shared = [label in known for label in labels]
        weights = dict(base.weights)
        for name, fresh in weights_of(network.classifier).items():
            old = weights[f"classifier.{name}"]
            fresh[: len(labels)][shared] = old[[known[label] for label in labels if label in known]]
            weights[f"classifier.{name}"] = fresh
        restore(network, weights)


def _checkpoint(train: list[Example], val: list[Example], run: Run, network: Network) -> Path:
    """Named after all that defines the run, so that only the same run resumes from it."""
    digest = hashlib.sha256(repr((run.preset, run.seed, run.epochs)).encode())
    for examples in (train, val):
        digest.update(repr(sorted((e.signal.key, e.span, e.text) for e in examples)).encode())
    for array in weights_of(network).values():
        digest.update(np.ascontiguousarray(array).data)
    return run.out.with_name(f"{run.out.name}.{digest.hexdigest()[:8]}.checkpoint")
