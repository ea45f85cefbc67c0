"""Every part once: its size, a training step, padding, causality and its exported form."""

from functools import partial

import numpy as np
import published
import pytest
import reference
import torch
from probes import export_error, random_inputs, stepped
from torch import nn

import lipwise
from lipwise.errors import UsageError
from lipwise.jobs.training.request import tell_unused
from lipwise.nets import Network
from lipwise.nets.attention import ATTENTIONS
from lipwise.nets.blocks import BODIES
from lipwise.nets.hypercomplex import factorise
from lipwise.nets.network import blank_inputs
from lipwise.nets.sizes import size_of
from lipwise.nets.temporal import TEMPORALS
from lipwise.presets import design
from lipwise.presets.ablations import LISTS
from lipwise.presets.table import ROWS
from lipwise.runtime import Graph
from lipwise.training.packaging import exported, samples_of

LISTED = {each.name: (each.parameters, each.macs) for each in lipwise.models()}
SMALL = "lean features=32 width=24 dilations=1,2 kernel=0"
TRUNKS = [
    "resnet18-mstcn",
    "ghost-mstcn",
    "ghostv2-mstcn",
    "ghost-g3-partial-temporal",
    "shufflenet05-tcn",
    *(f"{name}-star" for name in ("mobilenetv2", "mobilenetv4", "inceptionnext", "emo", "starnet")),
]
SEQUENCES = [
    *(f"{SMALL} temporal={name}" for name in TEMPORALS if "dc-tcn" not in name),
    *(f"{SMALL} temporal={name} depth=2 width=32" for name in TEMPORALS if "dc-tcn" in name),
    *(f"{SMALL} attention={name} location={k % 5 + 1}" for k, name in enumerate(ATTENTIONS)),
    f"{SMALL} use=voice",
    f"{SMALL} use=voice voice=resnet18-1d",
    f"{SMALL} use=both boundary=true stem=b",
]
COMPRESSED = [
    f"{SMALL} hypercomplex=4 attention=se reduction=2",
    f"{SMALL} hypercomplex=2 hypercomplex_parts=stem,trunk stem=a use=both voice=resnet18-1d",
    f"{SMALL} hypercomplex=8 hypercomplex_parts=stem stem_fill=repeat",
]
SLIM = [f"{name} temporal=linear width=16 features=64 depth=1" for name in TRUNKS]


def shell(name):
    with torch.device("meta"):
        return Network(design(name).architecture, 500).eval()


def as_published(network, *parts):
    """Parameters and multiply-adds; and the multiply-adds that full padding in time would add."""
    macs, padding, timed = [], [], set(network.head.modules())

    def count(layer, _, output):
        weights = layer.weight.numel() + (0 if layer.bias is None else layer.bias.numel())
        places = output[0, 0].numel() * len(output)
        if layer in timed and output.shape[3] == 29:
            padding.append(weights * (layer.kernel_size[1] - 1) * layer.dilation[1])
        macs.append(weights * (1 if isinstance(layer, nn.Linear) else places))

    for layer in (each for part in parts for each in part.modules()):
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.register_forward_hook(count)
    with torch.device("meta"):
        network(blank_inputs(network.spec, 29))
    return (
        sum(weight.numel() for part in parts for weight in part.parameters()),
        sum(macs),
        sum(padding),
    )


@pytest.mark.parametrize(
    ("table", "parts"),
    [
        (published.WHOLE, [""]),
        (published.TRUNKS, ["front.trunk"]),
        (published.WITH_CLASSIFIER, ["head", "classifier"]),
        (published.TEMPORAL, ["head"]),
    ],
    ids=["whole", "trunks", "with classifier", "temporal"],
)
def test_sizes_are_the_published_ones(table, parts):
    for name, (parameters, giga) in table.items():
        alone = "" if parts[0] in ("", "front.trunk") else " stem=folded trunk=lean"
        network = shell(name + alone)
        count, macs, padding = as_published(network, *map(network.get_submodule, parts))
        places = len(str(parameters).partition(".")[2])
        assert (f"{count / 1e6:.{places}f}" if places else count) == parameters, name
        assert (macs + padding) / 1e9 == pytest.approx(giga, rel=0.02), name
        assert table is not published.WHOLE or LISTED[name] == (count, macs)


def test_models_lists_the_other_presets_at_their_true_size():
    with torch.device("meta"):
        for name in ROWS.keys() - published.WHOLE.keys():
            assert size_of(shell(name)) == LISTED[name]


def test_every_list_holds_distinct_designs():
    for names in LISTS.values():
        designs = [design(name) for name in names]
        assert len({(each.architecture, each.recipe) for each in designs}) == len(names)
    for name in LISTS["table-3.8"][1::3]:
        shell(name)


@pytest.mark.parametrize("name", [*SLIM, *SEQUENCES, *COMPRESSED, "sentences-faces use=both"])
def test_trains_ignores_padding_and_exports(name):
    spec = design(name).architecture
    network, inputs = stepped(spec), random_inputs(spec, 3, 9)
    lengths = torch.tensor([9, 4, 1])
    together = network(inputs, torch.arange(9) < lengths[:, None])
    for row, length in enumerate(lengths):
        alone = network({key: each[None, row, :length] for key, each in inputs.items()})[0]
        torch.testing.assert_close(together[row, :length], alone, atol=2e-4, rtol=1e-3)
    assert export_error(network) < 1e-3


@pytest.mark.parametrize("name", SEQUENCES)
def test_causal_form_never_sees_the_future(name):
    def leak(causal):
        spec = design(f"{name} causal={causal}").architecture
        network, inputs, others = (
            stepped(spec),
            random_inputs(spec, 1, 12),
            random_inputs(spec, 1, 5),
        )
        changed = {key: torch.cat([each[:, :7], others[key]], 1) for key, each in inputs.items()}
        change = (network(inputs) - network(changed)).abs()
        assert change[:, 7].max() > 1e-4
        return network, change[:, :7].max()

    assert leak(False)[1] > 1e-4
    network, change = leak(True)
    assert change == 0
    if "temporal" not in name or name.endswith(("star-v", "bgru")):
        assert export_error(network) < 1e-3


@pytest.mark.parametrize("body", BODIES)
def test_attention_changes_any_block_at_each_location(body):
    counts = set()
    for location in range(6):
        attention = f"attention=sse location={location}" if location else ""
        network = Network(design(f"{SMALL} temporal={body} {attention}").architecture, 2)
        gates = [m for m in network.modules() if type(m).__name__ == "Gate"]
        for gate in gates:
            gate.register_forward_hook(lambda *_, at=location: counts.add(at))
        network(random_inputs(network.spec, 2, 3))
    assert counts >= {1, 2, 3, 4, 5}


def test_attention_follows_its_formula():
    x = torch.randn(2, 16, 1, 5, generator=torch.Generator().manual_seed(0))
    g, build = x.mean(3)[:, :, 0], partial(design("lean").changed, {"reduction": 4, "scale": 2})

    def applied(name):
        module = ATTENTIONS[name](16, build().architecture).requires_grad_(False).eval()
        weights = [weight.normal_().squeeze() for weight in module.parameters()]
        return module(x, None)[:, :, 0], weights

    flat = x[:, :, 0]
    out, (down, up) = applied("se")
    torch.testing.assert_close(out, flat * ((g @ down.T).relu() @ up.T).sigmoid()[:, :, None])
    out, (weight, bias) = applied("sse")
    torch.testing.assert_close(out, 2 * flat * (g @ weight.T + bias).sigmoid()[:, :, None])
    out, (alpha, gamma, beta) = applied("gct")
    e = alpha * (flat.square().sum(2) + 1e-5).sqrt()
    gate = 1 + (gamma * e / (e.square().mean(1, keepdim=True) + 1e-5).sqrt() + beta).tanh()
    torch.testing.assert_close(out, flat * gate[:, :, None])
    out, (down, up, taps) = applied("cbam")
    y = flat * sum((v @ down.T).relu() @ up.T for v in (g, flat.amax(2))).sigmoid()[:, :, None]
    timing = nn.functional.conv1d(torch.stack([y.mean(1), y.amax(1)], 1), taps[None], padding=3)
    torch.testing.assert_close(out, y * timing.sigmoid())


@pytest.mark.parametrize("n", [2, 3, 6])
def test_hypercomplex_weight_is_a_sum_of_kronecker_products(n):
    layer = nn.Linear(12, 18)
    factorise(layer, n, "test")
    expected = sum(np.kron(a, f) for a, f in zip(layer.A.detach(), layer.F.detach(), strict=True))
    np.testing.assert_allclose(layer.weight.detach(), expected, atol=1e-6)
    assert sum(weight.numel() for weight in layer.parameters()) == n**3 + 12 * 18 // n + 18


def test_hypercomplex_graphs_hold_only_the_factors():
    sizes = []
    for n in (0, 8):
        network = stepped(design(f"lean width=256 hypercomplex={n}").architecture)
        forms = exported(network, samples_of(network, random_inputs(network.spec, 1, 5)), int8=True)
        sizes.append([sum(map(len, graphs.values())) for graphs in forms.values()])
    (dense, _), (small, small_int8) = sizes
    assert max(small, small_int8) < dense / 6


@pytest.mark.parametrize(
    "name",
    [
        "lean",
        "lean stem=a24 activation=prelu",
        "lean temporal=blstm",
        "inceptionnext-star temporal=convnext depth=1 width=64",
    ],
)
def test_int8_is_near_float(name):
    network = stepped(design(name).architecture)
    samples = samples_of(network, random_inputs(network.spec, 1, 20))
    forms = exported(network, samples, int8=True)
    for part, (sample,) in samples.items():
        exact, small = (Graph(graphs[part])(sample)[0].ravel() for graphs in forms.values())
        assert np.corrcoef(exact, small)[0, 1] > 0.99
        assert len(forms["int8"][part]) < len(forms["float32"][part]) / 2


@pytest.mark.parametrize("name", reference.NETWORKS)
def test_equals_the_network_as_published(name):
    network = stepped(design(name).architecture)
    plain = reference.NETWORKS[name]().requires_grad_(False).eval()
    reference.copy_weights(network, plain)
    inputs = random_inputs(network.spec, 1, 11)
    expected = plain(reference.normalise(inputs["lips"][0].numpy()))
    torch.testing.assert_close(network(inputs).mean(1), expected, atol=2e-4, rtol=1e-3)


def test_weights_keep_the_names_that_model_files_hold():
    star = ("before.0", "expand", "project.1", "after", "skip.score.filter")
    dense = ("0.2", "1.gates.2.score.2", "1.first.0.1", "1.second.2.0", "1.skip", "16.0")
    for name, layers in {
        "lean": ["front.stem.1", "front.trunk.3", "front.trunk.8", "front.trunk.9", "classifier"],
        "mobilenetv4-star-eca": [
            *("front.trunk.0.6", "front.trunk.3.body.6", "front.trunk.14.1"),
            *(f"head.temporal.layers.3.{layer}" for layer in star),
        ],
        "resnet18-dctcn": [
            *("front.trunk.2.skip.1", "front.trunk.7.body.4"),
            *(f"head.temporal.layers.{layer}" for layer in dense),
        ],
    }.items():
        assert {f"{layer}.weight" for layer in layers} <= shell(name).state_dict().keys()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("resnet18-dctn", "try resnet18-dctcn"),
        ("lean widht=3", "try width"),
        ("lean width=wide", "whole number from 4"),
        ("lean width", "KEY=VALUE"),
        ("lean causal=perhaps", "true or false"),
        ("lean recipe=chapter9", "try chapter"),
        ("lean trunk=resnet", "try resnet18"),
        ("lean hypercomplex=3", "does not divide a layer of"),
        ("lean temporal=ms-tcn", "128, which 3 does not divide"),
        ("lean kernel=4", "odd"),
        ("lean temporal=bgru attention=se", "no place for attention"),
        ("lean temporal=blstm hypercomplex=2", "no hypercomplex form"),
        ("lean trunk=inceptionnext-a", "too small"),
        ("lean attention=se reduction=512", "no hidden unit"),
        ("lean temporal=uib kernels=3,3", "three kernels"),
        ("lean width=8192 depth=64", "weights, over"),
    ],
)
def test_impossible_designs_are_refused_before_any_data_is_read(name, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        lipwise.train(tmp_path / "not there", tmp_path / "m.lipwise", arch=name)


def test_a_setting_that_nothing_uses_is_told_of():
    told = []
    for changes in ("kernel=3 rate=0.1", "temporal=bgru kernel=3 width=64"):
        tell_unused(design(f"lean {changes}"), told.append)
    assert [each.note for each in told] == [
        "No part of this network uses kernel, so that is ignored."
    ]
