"""Trying out a design with random weights, for the tests and for the sweep over every preset."""

import numpy as np
import torch

from lipwise.nets import Network
from lipwise.nets.network import blank_inputs
from lipwise.recognizers.words import GRAPHS
from lipwise.runtime import Graph
from lipwise.training.packaging import exported, samples_of


def random_inputs(spec, clips, frames):
    generator = torch.Generator().manual_seed(frames)
    draws = {
        name: torch.rand(clips, *blank.shape[1:], generator=generator)
        for name, blank in blank_inputs(spec, frames).items()
    }
    return draws | ({"lips": (255 * draws["lips"]).byte()} if "lips" in draws else {})


def stepped(spec, classes=500):
    """A network after a training step on a padded batch, with norms that are not the identity."""
    torch.manual_seed(0)
    network = Network(spec, classes)
    for name, weight in network.named_parameters():
        if name.endswith(("bias", "gamma", "scale")):
            weight.data.normal_(0, 0.2)
    for module in network.modules():
        if hasattr(module, "running_mean"):
            module.momentum = 0.9
    valid = torch.arange(6) < torch.tensor([[6], [6], [4]])
    network(random_inputs(spec, 3, 6), valid)[valid].logsumexp(1).mean().backward()
    for name, weight in network.named_parameters():
        assert weight.grad is not None, name
        assert weight.grad.isfinite().all(), name
    torch.optim.SGD(network.parameters(), 1e-5).step()
    return network.requires_grad_(False).eval()


def export_error(network, lengths=(1, 8, 31)):
    """The most by which ONNX differs from PyTorch, as a share of the largest state."""
    example = samples_of(network, random_inputs(network.spec, 1, 5))
    graphs = {k: Graph(g) for k, g in exported(network, example, int8=False)["float32"].items()}
    errors = []
    for length in lengths:
        inputs = random_inputs(network.spec, 1, length)
        parts = [graphs[GRAPHS[stream]](inputs[stream].numpy())[0] for stream in network.fronts]
        parts += [inputs["boundary"][:, :, None].numpy()] * network.spec.boundary
        (states,) = graphs["head"](np.concatenate(parts, 2))
        expected = network.head(network.features(inputs)).numpy()
        errors.append(np.abs(states - expected).max() / np.abs(expected).max())
    return np.max(errors)
