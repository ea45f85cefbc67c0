"""A trained network to a model file: exported, quantised if that is harmless, and calibrated.

Both forms are judged by the code that will read with them, not by PyTorch.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from lipwise.modelfile import ModelFile
from lipwise.nets import Network
from lipwise.nets.network import blank_inputs
from lipwise.nets.sizes import size_of
from lipwise.recognizers.calibration import calibrate
from lipwise.recognizers.examples import Example, by_recording
from lipwise.recognizers.words import CONTEXT, GRAPHS, KIND, Manner, WordReader
from lipwise.streams.senses import SENSES, USES
from lipwise.training.batches import Batches
from lipwise.training.checkpoint import weights_of
from lipwise.training.export import to_int8, to_onnx
from lipwise.training.factors import compact, factors_in
from lipwise.training.objective import pooled

INT8_TOLERANCE = 0.005  # the accuracy that int8 may lose on validation data
MOST_JUDGED = 2000  # validation examples; a large network would take hours over a whole corpus's

_RANGE_CLIPS = 16  # from which int8 takes the ranges of the activations
_PROTOTYPE_EXAMPLES = 10  # for each word, on average

Samples = Mapping[str, Sequence[np.ndarray]]  # inputs of each graph


def describe(network: Network, name: str, labels: list[str], manner: Manner) -> dict[str, Any]:
    return {"kind": KIND, "labels": labels, **about(network, name), "manner": asdict(manner)}


def about(network: Network, name: str) -> dict[str, Any]:
    spec, size = network.spec, size_of(network)
    prepared = {s: {"preprocessing": SENSES[s].preprocessing} for s in spec.streams}
    return {
        "stream": spec.use,
        "arch": name,
        "architecture": asdict(spec),
        "parameters": size.parameters,
        "macs": size.macs,
        "reach": network.front.stem.reach if network.front else 0,
        **(prepared["lips"] if spec.use == "lips" else {"encoders": prepared}),
    }


def exported(network: Network, samples: Samples, *, int8: bool) -> dict[str, dict[str, bytes]]:
    """The graphs at each precision."""
    parts = {name: network.get_submodule(name) for name in samples}
    exact = {name: to_onnx(part, samples[name][0]) for name, part in parts.items()}
    forms = {"float32": exact}
    if int8:
        forms["int8"] = {name: to_int8(graph, samples[name]) for name, graph in exact.items()}
    return {
        precision: {name: compact(graph, parts[name], name) for name, graph in graphs.items()}
        for precision, graphs in forms.items()
    }


@torch.no_grad()
def samples_of(network: Network, inputs: Mapping[str, torch.Tensor]) -> dict[str, list[np.ndarray]]:
    """What each graph is given for one clip."""
    fronts = {GRAPHS[stream]: [inputs[stream].numpy()] for stream in network.fronts}
    return fronts | {"head": [network.eval().features(inputs).numpy()]}


def package(
    network: Network,
    description: dict[str, Any],
    lengths: np.ndarray,
    batches: Batches | None,
    val: list[Example],
) -> ModelFile:
    """Without examples the model stays in float, and its probabilities are the network's own."""
    words = len(description["labels"])
    prototypes = np.zeros((words, network.classifier.in_features), np.float32)
    samples: Samples = samples_of(network, blank_inputs(network.spec, 4))
    if batches:
        prototypes, samples = _survey(network, batches, words)
    arrays = {**weights_of(network.classifier), "prototypes": prototypes, "lengths": lengths}
    forms = {
        precision: ModelFile({**description, "calibration": {}}, graphs, arrays)
        for precision, graphs in exported(network, samples, int8=bool(val)).items()
    }
    precision, judged = "float32", dict[str, Any]()
    if val := val[:: -(-len(val) // MOST_JUDGED) or 1]:
        accuracies = {name: _judge(content, val) for name, content in forms.items()}
        harmless = accuracies["float32"] - accuracies["int8"] <= INT8_TOLERANCE + 1e-9
        precision = "int8" if harmless else "float32"
        judged["validation"] = {"examples": len(val), "accuracy": accuracies}
    content = forms[precision]
    content.description.update(precision=precision, **judged)
    held = factors_in(content)
    return replace(content, weights={k: v for k, v in weights_of(network).items() if k not in held})


def seconds_needed(network: Network, batches: Batches, val: list[Example]) -> float:
    """A generous guess at the time that the last validation and `package` will take here."""
    batch = batches.plain(0)
    inputs = {name: each[:1, :32] for name, each in batch.inputs.items()}
    with torch.no_grad():
        network.eval()(inputs)
        start = time.monotonic()
        scores = network(inputs)
    each_frame = (time.monotonic() - start) / scores.shape[1]
    words = network.classifier.out_features * _PROTOTYPE_EXAMPLES
    surveyed = min(words / len(batch.label) + 1, len(batches)) * int(batch.valid.sum())
    validated = sum(min(e.span.length + 2 * CONTEXT, len(e.reel)) for e in val[:MOST_JUDGED])
    frames = surveyed + 2 * validated + 4 * _RANGE_CLIPS * batch.valid.shape[1]
    parameters = sum(weight.numel() for weight in network.parameters())
    return 4 + parameters * 1e-6 + frames * each_frame


@torch.no_grad()
def _survey(network: Network, batches: Batches, words: int) -> tuple[np.ndarray, Samples]:
    """Each word's prototype, and some inputs of each graph, from the examples."""
    sums = torch.zeros(words, network.classifier.in_features)
    counts = torch.zeros(words)
    samples: dict[str, list[np.ndarray]] = defaultdict(list)
    for index in range(len(batches)):
        wanted = _RANGE_CLIPS - len(samples["head"])
        enough = counts.mean() >= _PROTOTYPE_EXAMPLES and not wanted
        if enough and counts.min() > 0:
            break
        batch = batches.plain(index)
        if enough and counts[batch.label].min() > 0:
            continue
        features = network.features(batch.inputs, batch.valid)
        sums.index_add_(0, batch.label, pooled(network.head(features, batch.valid), batch))
        counts += torch.bincount(batch.label, minlength=words)
        given = {GRAPHS[s]: batch.inputs[s] for s in network.fronts} | {"head": features}
        for clip, length in enumerate(batch.valid.sum(1)[:wanted]):
            for name, values in given.items():
                samples[name].append(values[None, clip, :length].numpy())
    # Unless every word has one, none counts, and then no stretch is unknown for its fit.
    return (sums / counts.clamp(min=1)[:, None] * counts.min().clamp(max=1)).numpy(), samples


def _judge(content: ModelFile, val: list[Example]) -> float:
    """Calibrate the content, and return its accuracy."""
    reader = WordReader.of(content)
    classes = {label: index for index, label in enumerate(reader.classifier.labels)}
    evidence, truth = [], []
    for examples in by_recording(val):
        signals = examples[0].reel.signals
        opened = reader.over({s: signals[s] for s in USES[content.description["stream"]]})
        for example in examples:
            heard = reader.hear(opened, example.span)
            evidence.append(reader.classifier.weigh(heard.state, heard.span.length))
            truth.append(classes[example.text])
    calibration = calibrate(evidence, np.array(truth))
    content.description["calibration"] = asdict(calibration)
    answers = [each.scores(calibration)[: len(classes)].argmax() for each in evidence]
    return float(np.mean(np.equal(answers, truth)))
