"""Training networks and exporting them. Importing this needs the `train` extra."""

from lipwise.training.words import Run, checkpoints, train_words

__all__ = ["Run", "checkpoints", "train_words"]
