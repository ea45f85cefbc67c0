"""A trained keyword network as a model file, in int8 if that does no harm."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from lipwise.modelfile import ModelFile
from lipwise.nets.keywords import Hearing, Sight, Tagger
from lipwise.recognizers.keywords import KeywordReader
from lipwise.training.export import to_int8, to_onnx
from lipwise.training.keywords import Learnt, Pairs
from lipwise.training.stages import judged

_JUDGED, _CALIBRATED = 300, 32  # captions, at most
_TOLERANCE = 0.02  # the share by which int8 may raise the loss, and the loss that is no matter
_THRESHOLDS = np.linspace(0.2, 0.5, 7)


def packaged(
    description: dict[str, Any],
    graphs: Mapping[str, bytes],
    learnt: Learnt,
    tagger: Tagger | None,
    pairs: Pairs,
) -> ModelFile:
    """`graphs` are those of the features."""
    network, graphs = learnt.network, dict(graphs)
    if tagger and learnt.place:
        side, pretrained = description["eye"]["side"], description["eye"]["model"]
        blank = np.zeros((2, tagger.width) if pretrained else (2, side, side, 3), np.float32)
        sight = Sight(tagger.cpu(), learnt.place)
        graphs["sight"] = to_onnx(sight, blank, batched=True, free=() if pretrained else (1, 2))
    captions = pairs.captions[:: len(pairs.captions) // _CALIBRATED + 1]
    samples = [
        np.pad(c, ((0, -len(c) % network.stride), (0, 0)))[None].astype(np.float32)
        for c in captions
    ]
    exact = to_onnx(Hearing(network), samples[0], batched=True)
    last = network.words.conv.state_dict()
    arrays = {
        "weight": last["weight"][:, :, 0].permute(2, 1, 0).contiguous().numpy(),
        "bias": last["bias"].numpy(),
        "priors": pairs.targets.mean(0),
    }
    description |= {"stride": network.stride, "pooling": network.spec.pooling, "threshold": 0}
    held = np.flatnonzero(pairs.held)
    held = held[:: len(held) // _JUDGED + 1]
    targets, forms = pairs.targets[held], {}
    for precision, graph in (("float32", exact), ("int8", to_int8(exact, samples))):
        content = ModelFile(description, graphs | {"speech": graph}, arrays)
        reader = KeywordReader(content)
        chances = np.array(
            [reader.chances(pairs.captions[k].astype(np.float32)) for k in held.tolist()]
        )
        odds = torch.from_numpy(chances).logit(1e-9).float()
        forms[precision] = content, chances, *judged(odds, torch.from_numpy(targets))
    harmless = forms["int8"][2] <= forms["float32"][2] * (1 + _TOLERANCE) + _TOLERANCE
    content, chances, *_ = forms[precision := "int8" if harmless else "float32"]
    accuracies = {name: form[3] for name, form in forms.items()}
    description |= {
        "precision": precision,
        "threshold": _threshold(chances.ravel(), targets.ravel()),
        "validation": {"examples": len(held), "accuracy": accuracies},
    }
    return content


def _threshold(chances: np.ndarray, targets: np.ndarray) -> float:
    """The one with the best F-score to be expected, if the soft labels are true probabilities."""
    said = chances > _THRESHOLDS[:, None]
    expected = said @ targets / (said.sum(1) + targets.sum() + 1e-9)
    return round(float(_THRESHOLDS[expected.argmax()]), 2)
