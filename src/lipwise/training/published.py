"""Checkpoints of the reference code of Ma et al., and of Panagos's, as our networks.

Each list below names the reference's layers in the order in which our network holds them.
"""

import pickle
import warnings
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

from lipwise.errors import ModelError
from lipwise.nets import Network
from lipwise.presets import Design, design

Tensors = Mapping[str, Tensor]

_CLASSIFIER = "tcn.tcn_output"
_DENSE, _MULTI, _SINGLE = "tcn.tcn_trunk.features", "tcn.mb_ms_tcn.network", "tcn.tcn_trunk.network"
_BRANCHES = [f"cbcr{layer}_{kernel}" for layer, kernel in product(range(2), range(3))]
_BRANCH = ("conv", "batchnorm", "non_lin", *(f"conv.{k}" for k in (0, 1, 3, 4, 5, 6)))
_RESNET_BLOCK = ("conv1", "bn1", "relu1", "conv2", "bn2", "downsample.0", "downsample.1", "relu2")
_SHUFFLE_UNIT = (*(f"banch1.{k}" for k in range(4)), *(f"banch2.{k}" for k in (0, 1, 3, 4, 5, 6)))
_SINGLE_BLOCK = (
    *(f"{name}{k}" for k in (1, 2) for name in ("conv", "batchnorm", "relu")),
    *("downsample", "relu"),
)
_DENSE_LAYER = (
    *(f"cbcr0_se_{kernel}.fc.{k}" for kernel in range(3) for k in (0, 2)),
    *(f"{branch}.net.{k}" for branch in _BRANCHES for k in (0, 1)),
    "downsample",
)


def _layers() -> Iterator[str]:
    """All that any of them has; a checkpoint has some."""
    yield from ("frontend3D.0", "frontend3D.1", "frontend3D.2")
    yield from ("trunk.conv1", "trunk.bn1", "trunk.relu")
    for stage, block, name in product(range(1, 5), range(2), _RESNET_BLOCK):
        yield f"trunk.layer{stage}.{block}.{name}"
    yield from (f"trunk.0.{unit}.{name}" for unit, name in product(range(16), _SHUFFLE_UNIT))
    yield from ("trunk.1.0", "trunk.1.1")
    for block in range(4):
        yield from (f"{_MULTI}.{block}.{a}.{b}" for a, b in product(_BRANCHES, _BRANCH))
        yield from (f"{_MULTI}.{block}.{name}" for name in ("downsample", "relu_final"))
        yield from (f"{_SINGLE}.{block}.{name}" for name in _SINGLE_BLOCK)
        yield from (f"{_DENSE}.transition{block}.{name}" for name in ("conv", "norm", "prelu"))
        for layer, name in product(range(1, 4), _DENSE_LAYER):
            yield f"{_DENSE}.denseblock{block + 1}.denselayer{layer}.{name}"
    yield from (f"{_DENSE}.norm5", _CLASSIFIER)


def network_in(path: Path, activation: str | None) -> tuple[Design, Network]:
    tensors = _tensors(path)
    try:
        found = _design(tensors, activation)
        network = Network(found.architecture, len(tensors[f"{_CLASSIFIER}.bias"]))
        _fill(network, tensors)
    except (LookupError, ValueError, RuntimeError) as error:
        raise ModelError(
            f"{path}: is not one of the reference networks ({error}); see which can be imported "
            "in docs/research.md"
        ) from error
    return found, network.eval()


def _tensors(path: Path) -> Tensors:
    try:
        with warnings.catch_warnings(action="ignore"):
            saved = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise ModelError(f"{path}: cannot be opened ({error.strerror}); check the path") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, ValueError, LookupError) as error:
        raise ModelError(
            f"{path}: is damaged, or holds more than tensors and numbers; get a fresh copy"
        ) from error
    state = saved.get("model_state_dict", saved) if isinstance(saved, dict) else None
    if not (isinstance(state, dict) and all(isinstance(each, Tensor) for each in state.values())):
        raise ModelError(
            f"{path}: has no model_state_dict; name a checkpoint of the reference code"
        )
    # The single-branch TCN lists its layers a second time, and DataParallel adds a prefix.
    named = {str(key).removeprefix("module."): value for key, value in state.items()}
    return {k: v for k, v in named.items() if not (k.startswith(_SINGLE) and ".net." in k)}


def _design(tensors: Tensors, activation: str | None) -> Design:
    def has(*pieces: str) -> bool:
        return any(all(piece in key for piece in pieces) for key in tensors)

    changes: dict[str, object] = {}
    name = "resnet18-dctcn" if has(_DENSE) else "resnet18-mstcn"
    if has("trunk.conv1"):
        name, changes["temporal"] = "waveform-mstcn", "ms-tcn"
    elif has("banch1"):
        narrow = len(tensors["trunk.0.0.banch1.3.bias"]) < 58
        name, changes["trunk"] = "shufflenet-mstcn", "shufflenetv2" + "-0.5" * narrow
        changes["activation"] = "relu"
    if has(_DENSE):
        changes |= {"temporal": "dc-tcn", "width": 512, "dilations": (1, 2, 5)}
        entry = f"{_DENSE}.transition0.conv"
    else:
        separable = has(_MULTI, "conv.0")
        changes["temporal"] = "tcn" if has(_SINGLE) else "ds-ms-tcn" if separable else "ms-tcn"
        changes["width"] = tensors[f"{_CLASSIFIER}.weight"].shape[1]
        changes |= {"activation": "relu"} if separable else {}
        entry = f"{_SINGLE}.0.conv1" if has(_SINGLE) else f"{_MULTI}.0.downsample"
    if has("frontend3D.2") or has("relu1"):
        changes["activation"] = "prelu"
    elif activation:
        changes["activation"] = activation
    # A word boundary is one more channel beside an even number of features.
    changes["boundary"] = (
        f"{entry}.weight" in tensors and tensors[f"{entry}.weight"].shape[1] % 2 == 1
    )
    rules = {key: len(rule) for key, rule in tensors.items() if key.endswith(".A")}
    if rules:
        changes["hypercomplex"] = max(rules.values())
        changes["hypercomplex_parts"] = sorted({_part(key) for key in rules})
    return design(name).changed(changes)


def _part(key: str) -> str:
    if key.startswith(("frontend3D", "trunk.conv1")):
        return "stem"
    return "trunk" if key.startswith("trunk") else "attention" if "_se_" in key else "temporal"


def _fill(network: Network, tensors: Tensors) -> None:
    theirs: dict[str, dict[str, Tensor]] = {}
    for key, tensor in tensors.items():
        layer, _, name = key.rpartition(".")
        theirs.setdefault(layer, {})["F" if name == "S" else name] = tensor
    order = [layer for layer in _layers() if layer in theirs]
    if strangers := theirs.keys() - set(order):
        raise ValueError(f"it has a layer {min(strangers)}")
    ours: dict[str, dict[str, Tensor]] = {}
    for key, tensor in network.state_dict().items():
        layer, _, name = key.rpartition(".")
        ours.setdefault(layer, {})[name] = tensor
    if len(ours) != len(order):
        raise ValueError(f"it has {len(order)} layers where {len(ours)} are due")
    for own, layer in zip(ours.values(), order, strict=True):
        for name in own.keys() - {"num_batches_tracked"}:
            if name not in theirs[layer] or _sizes(theirs[layer][name]) != _sizes(own[name]):
                raise ValueError(f"{layer}.{name} is missing or has another shape")
            own[name].copy_(theirs[layer][name].reshape(own[name].shape))


def _sizes(tensor: Tensor) -> list[int]:
    return [size for size in tensor.shape if size > 1]
