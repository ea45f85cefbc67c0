"""What a word network is trained to do."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from lipwise.nets import Network
from lipwise.presets import Recipe
from lipwise.training.batches import Batch


def pooled(sequences: Tensor, batch: Batch) -> Tensor:
    """The mean of (clips, time, size) over each word of the batch, as (words, size)."""
    shares = batch.cover / batch.cover.sum(1, keepdim=True).clamp(min=1e-3)
    return torch.einsum("wt,wts->ws", shares, sequences[batch.clip])


def training_loss(network: Network, batch: Batch, recipe: Recipe, *, spans: bool) -> Tensor:
    """Cross-entropy under mixup, where each clip is blended with the one before it."""
    if not recipe.mixup or len(batch.crops) == 1:
        return _loss(network(batch.crops, batch.valid), batch, recipe.smoothing, spans)
    share = float(torch.distributions.Beta(recipe.mixup, recipe.mixup).sample())
    share = max(share, 1 - share)  # a blend keeps the length of the clip that it is mostly made of
    crops = batch.crops.float().lerp(batch.crops.roll(1, 0).float(), 1 - share)
    scores = network(crops, batch.valid)
    hosts = (batch.clip + 1) % len(crops)
    partners = batch._replace(
        clip=hosts,
        cover=batch.cover * batch.valid[hosts],
        between=batch.between.roll(1, 0) * batch.valid,
    )
    own, other = (_loss(scores, each, recipe.smoothing, spans) for each in (batch, partners))
    return share * own + (1 - share) * other


def _loss(scores: Tensor, batch: Batch, smoothing: float, spans: bool) -> Tensor:
    """Each word's mean scores must name it; with spans, so must each frame's own."""
    errors = cross_entropy(
        pooled(scores, batch), batch.label, reduction="none", label_smoothing=smoothing
    )
    loss = (errors * (batch.cover.sum(1) > 0)).mean()
    if not spans:
        return loss
    words = batch.cover[:, :, None] * one_hot(batch.label, scores.shape[2])[:, None]
    targets = torch.zeros_like(scores).index_add_(0, batch.clip, words)
    targets[:, :, -1] += batch.between
    targets = targets.lerp(targets.mean(2, keepdim=True), smoothing)
    return loss - (targets * scores.log_softmax(2)).sum() / targets.sum().clamp(min=1)
