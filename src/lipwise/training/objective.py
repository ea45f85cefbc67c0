"""What a word network is trained to do."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div, one_hot

from lipwise.training.batches import Batch


def pooled(sequences: Tensor, batch: Batch) -> Tensor:
    """The mean of (clips, time, size) over each word of the batch, as (words, size)."""
    shares = batch.cover / batch.cover.sum(1, keepdim=True).clamp(min=1e-3)
    return torch.einsum("wt,wts->ws", shares, sequences.index_select(0, batch.clip))


def training_loss(scores: Tensor, batch: Batch, smoothing: float, *, spans: bool) -> Tensor:
    """Cross-entropy against the words of both clips that mixup blended, by their shares."""
    own, other = (_loss(scores, each, smoothing, spans) for each in (batch, batch.partners()))
    return other.lerp(own, batch.own)


def distillation_loss(scores: Tensor, teachers: Tensor, batch: Batch, temperature: float) -> Tensor:
    """How far each word's softened answer is from a teacher's (Hinton et al., 2015)."""
    own, theirs = (
        (pooled(each[:, :, : teachers.shape[2]], batch).float() / temperature).log_softmax(1)
        for each in (scores, teachers)
    )
    return kl_div(own, theirs, reduction="batchmean", log_target=True) * temperature**2


def _loss(scores: Tensor, batch: Batch, smoothing: float, spans: bool) -> Tensor:
    """Each word's mean scores must name it; with spans, so must each frame's own."""
    means = pooled(scores, batch)
    errors = cross_entropy(means, batch.label, reduction="none", label_smoothing=smoothing)
    loss = (errors * (batch.cover.sum(1) > 0)).mean()
    if not spans:
        return loss
    words = batch.cover[:, :, None] * one_hot(batch.label, scores.shape[2])[:, None]
    targets = torch.zeros_like(scores).index_add_(0, batch.clip, words)
    targets[:, :, -1] += batch.between
    targets = targets.lerp(targets.mean(2, keepdim=True), smoothing)
    return loss - (targets * scores.log_softmax(2)).sum() / targets.sum().clamp(min=1)
