"""Networks from the model files that hold their weights: to fine-tune, or to learn from."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

from lipwise import modelfile
from lipwise.errors import ModelError, UsageError
from lipwise.nets import Network
from lipwise.presets import DEFAULT, Design, Recipe
from lipwise.presets.table import ROWS
from lipwise.recognizers.words import KIND
from lipwise.training.checkpoint import Weights, restore, weights_of
from lipwise.training.factors import factors_in


@dataclass(frozen=True)
class Stored:
    path: Path
    design: Design
    labels: list[str]
    weights: Weights

    @classmethod
    def load(cls, path: Path) -> Self:
        content = modelfile.load(path, weights=True)
        about = content.description
        if "architecture" not in about:
            raise ModelError(f"{path}: holds no trained network; name a model made by train")
        if not content.weights:
            raise ModelError(f"{path}: was stripped of its training weights; use a whole model")
        with modelfile.interpreting(path):
            preset = ROWS.get(about["arch"].split()[0], ROWS[DEFAULT]).design
            used = about.get("training", {}).get("recipe", {})
            recipe = {each.name: used[each.name] for each in fields(Recipe) if each.name in used}
            design = replace(preset.changed(about["architecture"] | recipe), name=about["arch"])
            labels = about["labels"] if about["kind"] == KIND else []
            return cls(path, design, labels, content.weights | factors_in(content))

    def network(self) -> Network:
        with modelfile.interpreting(self.path):
            classes = len(self.weights["classifier.bias"])
        network = Network(self.design.architecture, classes)
        with modelfile.interpreting(self.path):
            restore(network, self.weights)
        return network

    def hand_down(self, network: Network, labels: list[str]) -> None:
        """Give it all the weights, and of the classifier the rows of the words that both know."""
        shapes = {name: tuple(each.shape) for name, each in network.state_dict().items()}
        for name in shapes.keys() | self.weights.keys():
            rows = slice(name.startswith("classifier."), None)
            both = name in shapes and name in self.weights
            if not both or shapes[name][rows] != self.weights[name].shape[rows]:
                raise UsageError(
                    f"{self.path}: its weights do not fit this network, at {name}; "
                    "with --init, change no setting that changes the layers"
                )
        known = {label: row for row, label in enumerate(self.labels)}
        shared = [label in known for label in labels]
        weights = dict(self.weights)
        with modelfile.interpreting(self.path):
            for name, fresh in weights_of(network.classifier).items():
                old = weights[f"classifier.{name}"]
                fresh[: len(labels)][shared] = old[
                    [known[label] for label in labels if label in known]
                ]
                weights[f"classifier.{name}"] = fresh
            restore(network, weights)
