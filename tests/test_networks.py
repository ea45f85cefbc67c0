"""Every preset: its size, its indifference to padding, and its exported form."""

import numpy as np
import pytest
import reference
import torch

from lipwise.nets import Network
from lipwise.presets import PRESETS
from lipwise.runtime import Graph
from lipwise.training.export import to_onnx

PUBLISHED = {  # parameters, multiply-adds
    "mobilenetv4-star-eca": (14_097_000, 2.034e9),
    # Published as 10.641 G, of which 0.410 G is spent on padding that is then cut off.
    "resnet18-dctcn": (52_548_532, 10.231e9),
}


def random_crops(*shape):
    return torch.from_numpy(np.random.default_rng(0).integers(0, 255, (*shape, 88, 88), np.uint8))


@pytest.fixture(scope="module", params=PRESETS)
def built(request):
    """A preset's name and its network, with norms that are not the identity."""
    torch.manual_seed(0)
    network = Network(PRESETS[request.param].architecture, 500).requires_grad_(False)
    for module in network.modules():
        if hasattr(module, "running_mean"):
            module.momentum = 1
            module.bias.normal_(0, 0.2)
    network(random_crops(2, 12))
    return request.param, network.eval()


def test_size(built):
    name, network = built
    macs = [sum(weight.numel() for weight in network.classifier.parameters())]

    def count(layer, _, output):
        macs.append(sum(w.numel() for w in layer.parameters()) * output.numel() // output.shape[1])

    layers = [*network.front.modules(), *network.head.modules()]
    kinds = torch.nn.Conv2d | torch.nn.Linear
    hooks = [layer.register_forward_hook(count) for layer in layers if isinstance(layer, kinds)]
    network(random_crops(1, 29))
    for hook in hooks:
        hook.remove()
    parameters = sum(weight.numel() for weight in network.parameters())
    assert (parameters, sum(macs)) == (PRESETS[name].parameters, PRESETS[name].macs)
    if name in PUBLISHED:
        assert parameters == PUBLISHED[name][0]
        assert sum(macs) == pytest.approx(PUBLISHED[name][1], rel=1e-3)


def test_padding_never_changes_an_answer(built):
    _, network = built
    crops, lengths = random_crops(3, 9), torch.tensor([9, 4, 1])
    together = network(crops, torch.arange(9) < lengths[:, None])
    for row, length in enumerate(lengths):
        alone = network(crops[None, row, :length])[0]
        torch.testing.assert_close(together[row, :length], alone, atol=2e-4, rtol=1e-3)


def test_export_equals_pytorch_at_any_length(built):
    _, network = built
    example = random_crops(1, 5)
    front = Graph(to_onnx(network.front, example.numpy()))
    head = Graph(to_onnx(network.head, network.front(example).numpy()))
    for length in (1, 8, 31):
        crops = random_crops(1, length)
        expected = network.head(network.front(crops)).numpy()
        np.testing.assert_allclose(head(front(crops.numpy())[0])[0], expected, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("built", reference.NETWORKS, indirect=True)
def test_equals_the_network_as_published(built):
    name, network = built
    plain = reference.NETWORKS[name]().requires_grad_(False).eval()
    reference.copy_weights(network, plain)
    crops = random_crops(1, 11)
    expected = plain(reference.normalise(crops[0].numpy()))
    torch.testing.assert_close(network(crops).mean(1), expected, atol=2e-4, rtol=1e-3)
