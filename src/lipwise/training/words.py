"""Training a word classifier, from examples to the content of a model file."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from lipwise.modelfile import ModelFile
from lipwise.nets import Network
from lipwise.recognizers.examples import Example, lengths_of, manner_of
from lipwise.results import OnProgress
from lipwise.training import packaging
from lipwise.training.batches import Batch, Batches, Plan
from lipwise.training.objective import distillation_loss, pooled, training_loss
from lipwise.training.run import Course, Run, checkpoint_for, follow, fresh, placed
from lipwise.training.team import Team


def train_words(
    train: list[Example], val: list[Example], run: Run, report: OnProgress
) -> ModelFile:
    labels = sorted({example.text for example in train})
    spec, recipe, team = run.design.architecture, run.design.recipe, run.team
    boundary = spec.boundary or bool(run.teacher and run.teacher.design.architecture.boundary)
    manner = manner_of(train)
    manner = replace(manner, connected=manner.connected and not spec.boundary)
    plan = Plan(labels, manner, recipe, run.seed, boundary, run.noise, team)
    batches, val_batches = Batches(train, val, plan), Batches(val, train, plan)

    network = fresh(run, labels, len(labels) + manner.spans)
    description = packaging.describe(network, run.design.name, labels, manner)
    checkpoint = checkpoint_for(train, val, run, network)
    if run.deadline < math.inf:
        run = replace(run, deadline=run.deadline - packaging.seconds_needed(network, batches, val))
    teacher = run.teacher and placed(run.teacher.network().eval(), team.device)
    columns = [run.teacher.labels.index(label) for label in labels] if run.teacher else []

    def loss(scores: Tensor, batch: Batch) -> Tensor:
        own = training_loss(scores, batch, recipe.smoothing, spans=manner.spans)
        if not teacher:
            return own
        with torch.no_grad():
            whole = {name: each for name, each in batch.inputs.items() if name != "present"}
            theirs = teacher(whole, batch.valid)[:, :, columns].float()
        distance = distillation_loss(scores, theirs, batch, recipe.temperature)
        return own.lerp(distance, recipe.distillation)

    course = Course(
        batches, loss, lambda: _validate(network, val_batches, len(labels), team), checkpoint
    )
    description["training"] = {"examples": len(train), **follow(course, network, run, report)}
    if not team.leads:
        return ModelFile(description)
    lengths = lengths_of(train, labels, manner)
    return packaging.package(network.cpu(), description, lengths, batches, val)


def _validate(network: Network, batches: Batches, words: int, team: Team) -> tuple[float, float]:
    own = []
    for index in range(team.rank, len(batches), team.size):
        batch = batches.plain(index).to(team.device)
        own.append((pooled(network(batch.inputs, batch.valid), batch).cpu(), batch.label.cpu()))
    pairs = [pair for each in team.gathered(own) for pair in each]
    scores, truth = (torch.cat(column) for column in zip(*pairs, strict=True))
    right = scores[:, :words].argmax(1) == truth
    # The scores are calibrated later, so being too sure or too shy is not held against them.
    losses = [cross_entropy(scores * sharper, truth).item() for sharper in (1, 1.5, 2)]
    return min(losses), right.float().mean().item()
