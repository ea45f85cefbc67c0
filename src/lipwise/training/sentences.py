"""Training a network to score the states of sentences: on an HMM's alignments, or end to end."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from lipwise.kernels.trellis import Trellis, forward_backward
from lipwise.modelfile import ModelFile
from lipwise.nets import Network
from lipwise.recognizers.examples import Example
from lipwise.recognizers.sentences.acoustics import NETWORK_STEPS
from lipwise.recognizers.sentences.observations import STILL_COST, quiet
from lipwise.recognizers.sentences.topology import Topology
from lipwise.recognizers.sentences.transcript import Scribe, Sounds
from lipwise.results import OnProgress
from lipwise.training import packaging
from lipwise.training.checkpoint import weights_of
from lipwise.training.factors import factors_in
from lipwise.training.run import Course, Run, checkpoint_for, follow, fresh
from lipwise.training.utterances import Batch, Whole, Windows

_RANGE_CLIPS = 16  # from which int8 takes the ranges of the activations
_PRIOR_POWER = 0.8  # under 1, since rare states are learnt worse than their share suggests
_PASSES = 8  # over the validation data that finishing takes, at the pace of one by PyTorch

# Of log probabilities (clips, time, NETWORK_STEPS, states): the loss, and the share that is right.
Loss = Callable[[Tensor, Batch], tuple[Tensor, float]]


class Side(NamedTuple):
    """The training or the validation data."""

    examples: list[Example]
    batches: Whole
    loss: Loss


class Trained(NamedTuple):
    network: Network
    bias: np.ndarray  # of the classifier, as reading takes it
    batches: Whole
    about: dict[str, Any]

    def forms(self) -> dict[str, ModelFile]:
        """The acoustic model at each precision."""
        samples: dict[str, list[np.ndarray]] = defaultdict(list)
        for step in range(_RANGE_CLIPS):
            batch = self.batches[step]
            inputs = {name: each[:1] for name, each in batch.inputs.items() if name != "present"}
            for name, own in packaging.samples_of(self.network, inputs).items():
                samples[name] += own
        weights = weights_of(self.network)
        arrays = {"weight": weights["classifier.weight"].astype(np.float16), "bias": self.bias}
        forms = {}
        for precision, graphs in packaging.exported(self.network, samples, int8=True).items():
            content = ModelFile({**self.about, "precision": precision}, graphs, arrays)
            held = factors_in(content)
            kept = {name: each for name, each in weights.items() if name not in held}
            forms[precision] = replace(content, weights=kept)
        return forms


def train_hybrid(
    sides: Sequence[tuple[list[Example], Sequence[np.ndarray]]],
    topology: Topology,
    run: Run,
    report: OnProgress,
) -> Trained:
    """`sides` are the training and validation examples, with the state of each 10 ms."""
    smoothings = (run.design.recipe.smoothing, 0.0)
    train, val = (
        Side(
            examples, Windows(examples, run, states, topology.quiet), partial(_aligned_loss, share)
        )
        for (examples, states), share in zip(sides, smoothings, strict=True)
    )
    trained = _train(train, val, len(topology), run, report)
    counts = np.bincount(np.concatenate(sides[0][1]), minlength=len(topology)) + 10
    priors = _PRIOR_POWER * np.log(counts / counts.mean(), dtype=np.float32)
    return trained._replace(bias=trained.bias - np.tile(priors, NETWORK_STEPS))


def train_ctc(
    sides: Sequence[tuple[list[Example], Sequence[Sequence[Sounds]]]],
    topology: Topology,
    run: Run,
    report: OnProgress,
) -> Trained:
    """`sides` are the training and validation examples, with the sounds of their words."""
    run, scribe = replace(run, design=run.design.changed({"mixup": 0})), Scribe(topology)
    guide = run.design.architecture.streams[-1]
    train, val = (
        Side(
            own,
            Whole(own, run, [quiet(each.reel, each.span, guide).astype(int) for each in own]),
            partial(_summed_loss, [scribe.script(t).bare for t in said]),
        )
        for own, said in sides
    )
    return _train(train, val, len(topology), run, report)


def _train(train: Side, val: Side, states: int, run: Run, report: OnProgress) -> Trained:
    network, team = fresh(run, [], NETWORK_STEPS * states), run.team
    about = packaging.about(network, run.design.name)

    def logs(scores: Tensor) -> Tensor:
        return scores.reshape(*scores.shape[:2], NETWORK_STEPS, states).log_softmax(3)

    def validate() -> tuple[float, float]:
        own = []
        for index in range(team.rank, len(val.examples), team.size):
            batch = val.batches.plain(index).to(team.device)
            loss, right = val.loss(logs(network(batch.inputs, batch.valid)), batch)
            own.append((loss.item(), right))
        loss_, share = np.mean([pair for each in team.gathered(own) for pair in each], 0)
        return float(loss_), float(share)

    checkpoint = checkpoint_for(train.examples, val.examples, run, network)
    if run.deadline < math.inf:
        run = replace(run, deadline=run.deadline - _seconds_needed(network, val))
    course = Course(
        train.batches,
        lambda scores, batch: train.loss(logs(scores), batch)[0],
        validate,
        checkpoint,
    )
    about["training"] = {"examples": len(train.examples), **follow(course, network, run, report)}
    return Trained(network.cpu(), weights_of(network.classifier)["bias"], train.batches, about)


@torch.no_grad()
def _seconds_needed(network: Network, val: Side) -> float:
    """A generous guess at the time that the last validation and the export will take."""
    batch = val.batches.plain(0)
    network.eval()(batch.inputs)
    start = time.monotonic()
    network(batch.inputs)
    pace = (time.monotonic() - start) / batch.valid.numel()
    frames = sum(example.span.length for example in val.examples) * _PASSES + _RANGE_CLIPS * 200
    return 4 + sum(weight.numel() for weight in network.parameters()) * 1e-6 + frames * pace


def _aligned_loss(smoothing: float, logs: Tensor, batch: Batch) -> tuple[Tensor, float]:
    """Cross-entropy against the states of both clips that mixup blended, by their shares."""
    states = batch.states.reshape(*logs.shape[:3], -1)
    own, other = (logs.gather(3, each).mean(3) for each in (states, states.roll(1, 0)))
    fits = other.lerp(own, batch.own).lerp(logs.mean(3), smoothing)[batch.valid]
    if logs.requires_grad:
        return -fits.mean(), 0.0
    return -fits.mean(), (logs.argmax(3) == states[..., 0])[batch.valid].float().mean().item()


def _summed_loss(trellises: list[Trellis], logs: Tensor, batch: Batch) -> tuple[Tensor, float]:
    """CTC, summed over every pronunciation too. Its gradient is that of the states' shares."""
    logs = logs.flatten(1, 2)
    # Left to itself, a network may settle on reciting likely words into the opening silence.
    still = batch.states.reshape(*logs.shape[:2], -1)[:, :, :1]
    logs = torch.cat([logs[:, :, :1], logs[:, :, 1:] - STILL_COST * still], 2)
    scores, lengths = logs.detach().cpu().numpy(), batch.valid.sum(1).cpu().numpy() * NETWORK_STEPS
    shares, total = np.zeros_like(scores), 0.0
    for row, (index, length) in enumerate(zip(batch.chosen, lengths, strict=True)):
        held = forward_backward(scores[row, :length], trellises[index])
        shares[row, :length] = held.columns
        total += held.total if held.total > -math.inf else 0  # a sentence sped up too far
    fit = (logs * torch.from_numpy(shares).to(logs.device)).sum()
    right = np.take_along_axis(shares, scores.argmax(2, keepdims=True), 2).sum()
    return (fit.detach() - fit - total) / lengths.sum(), float(right / lengths.sum())
