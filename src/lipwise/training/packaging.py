"""A trained network to a model file: exported, quantised if that is harmless, and calibrated.

Both forms are judged by the code that will read with them, not by PyTorch.
"""

import time
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from lipwise.modelfile import ModelFile
from lipwise.nets import Network
from lipwise.recognizers.calibration import calibrate
from lipwise.recognizers.examples import Example, by_recording
from lipwise.recognizers.words import CONTEXT, WordReader
from lipwise.streams.encoder import Encoded
from lipwise.training.batches import Batches
from lipwise.training.checkpoint import weights_of
from lipwise.training.export import to_int8, to_onnx
from lipwise.training.objective import pooled

INT8_TOLERANCE = 0.005  # the accuracy that int8 may lose on validation data

_RANGE_CLIPS = 16  # from which int8 takes the ranges of the activations
_PROTOTYPE_EXAMPLES = 10  # for each word, on average


def package(
    network: Network,
    description: dict[str, Any],
    lengths: np.ndarray,
    batches: Batches,
    val: list[Example],
) -> ModelFile:
    prototypes, clips, features = _survey(network, batches, len(description["labels"]))
    graphs = {"front": to_onnx(network.front, clips[0]), "head": to_onnx(network.head, features[0])}
    arrays = {**weights_of(network.classifier), "prototypes": prototypes, "lengths": lengths}
    exact = ModelFile({**description, "calibration": {}}, graphs, arrays, weights_of(network))
    small = {"front": to_int8(graphs["front"], clips), "head": to_int8(graphs["head"], features)}
    forms = {"float32": _judged(exact, val), "int8": _judged(replace(exact, graphs=small), val)}
    accuracies = {name: accuracy for name, (_, accuracy) in forms.items()}
    harmless = accuracies["float32"] - accuracies["int8"] <= INT8_TOLERANCE + 1e-9
    precision = "int8" if harmless else "float32"
    content, _ = forms[precision]
    content.description["precision"] = precision
    content.description["validation"] = {"examples": len(val), "accuracy": accuracies}
    return content


def seconds_needed(network: Network, batches: Batches, val: list[Example]) -> float:
    """A generous guess at the time that the last validation and `package` will take here."""
    batch = batches.plain(0)
    crops = batch.crops[:1, :32]
    with torch.no_grad():
        network.eval()(crops)
        start = time.monotonic()
        network(crops)
    each_frame = (time.monotonic() - start) / crops.shape[1]
    words = network.classifier.out_features * _PROTOTYPE_EXAMPLES
    surveyed = min(words / len(batch.label) + 1, len(batches)) * int(batch.valid.sum())
    validated = sum(example.span.length + 2 * CONTEXT for example in val)
    frames = surveyed + 2 * validated + 4 * _RANGE_CLIPS * batch.crops.shape[1]
    parameters = sum(weight.numel() for weight in network.parameters())
    return 4 + parameters * 1e-6 + frames * each_frame


@torch.no_grad()
def _survey(
    network: Network, batches: Batches, words: int
) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
    """Each word's prototype, and some clips with their features, from the training examples."""
    sums = torch.zeros(words, network.classifier.in_features)
    counts = torch.zeros(words)
    clips: list[np.ndarray] = []
    features = []
    for index in range(len(batches)):
        enough = counts.mean() >= _PROTOTYPE_EXAMPLES and len(clips) == _RANGE_CLIPS
        if enough and counts.min() > 0:
            break
        batch = batches.plain(index)
        if enough and counts[batch.label].min() > 0:
            continue
        fronts = network.front(batch.crops, batch.valid)
        sums.index_add_(0, batch.label, pooled(network.head(fronts, batch.valid), batch))
        counts += torch.bincount(batch.label, minlength=words)
        for clip, length in enumerate(batch.valid.sum(1)[: _RANGE_CLIPS - len(clips)]):
            clips.append(batch.crops[None, clip, :length].numpy())
            features.append(fronts[None, clip, :length].numpy())
    return (sums / counts[:, None]).numpy(), clips, features


def _judged(content: ModelFile, val: list[Example]) -> tuple[ModelFile, float]:
    """The content with its calibration, and its accuracy."""
    reader = WordReader.of(content)
    classes = {label: index for index, label in enumerate(reader.classifier.labels)}
    evidence, truth = [], []
    for examples in by_recording(val):
        encoded = Encoded(examples[0].signal, reader.encoder)
        for example in examples:
            heard = reader.hear(encoded, example.span)
            evidence.append(reader.classifier.weigh(heard.state, heard.span.length))
            truth.append(classes[example.text])
    calibration = calibrate(evidence, np.array(truth))
    answers = [each.scores(calibration)[: len(classes)].argmax() for each in evidence]
    description = {**content.description, "calibration": asdict(calibration)}
    return replace(content, description=description), float(np.mean(np.equal(answers, truth)))
