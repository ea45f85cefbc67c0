"""All the parts of a sentence model, and how a model file holds them."""

import math
from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lipwise.errors import DataError
from lipwise.language.automaton import Automaton
from lipwise.language.pronouncer import Pronouncer
from lipwise.modelfile import ModelFile
from lipwise.recognizers.sentences.acoustics import ACOUSTICS, Acoustics
from lipwise.recognizers.sentences.decoder import Balance, Decoder
from lipwise.recognizers.sentences.topology import Topology
from lipwise.recognizers.sentences.transcript import Sounds
from lipwise.recognizers.sentences.vocabulary import Vocabulary
from lipwise.recognizers.words import Manner

KIND = "sentences"


@dataclass(frozen=True)
class Fit:
    """Nats a frame by which the states of a path fall short of the best, on validation data."""

    right: float = 1.0  # in the words that were said
    wrong: float = 4.0  # in others that are forced upon the recording
    limit: float = 1e4  # beyond which what was read is unknown

    def __post_init__(self) -> None:
        if not (0 <= self.right < self.wrong and all(map(math.isfinite, astuple(self)))):
            raise ValueError("the fit is out of range")


@dataclass(frozen=True)
class System:
    acoustics: Acoustics
    topology: Topology
    pronouncer: Pronouncer
    automaton: Automaton
    vocabulary: Vocabulary
    manner: Manner
    balance: Balance
    fit: Fit

    @cached_property
    def decoder(self) -> Decoder:
        """Made on first use: with a large language it takes seconds, and aligning needs none."""
        return Decoder(self.topology, self.vocabulary, self.automaton)

    @property
    def labels(self) -> tuple[str, ...]:
        """The words that it can read."""
        return tuple(self.automaton.words[k] for k in np.unique(self.vocabulary.word).tolist())

    def sounds(self, token: str) -> Sounds:
        return sounds_of(token, self.pronouncer, self.topology)

    def speaking(self, automaton: Automaton, pronouncer: Pronouncer) -> Self:
        """The same acoustic model with other words."""
        vocabulary = vocabulary_of(automaton, pronouncer, self.topology)
        return replace(self, automaton=automaton, pronouncer=pronouncer, vocabulary=vocabulary)

    def content(self, acoustic: ModelFile) -> ModelFile:
        """`acoustic` holds the acoustic model."""
        parts = (self.topology, self.pronouncer, self.automaton, self.vocabulary)
        description = {
            **acoustic.description,
            "kind": KIND,
            "units": self.pronouncer.units,
            "states": len(self.topology),
            "vocabulary": len(self.labels),
            "topology": self.topology.about,
            **{name: asdict(getattr(self, name)) for name in ("manner", "balance", "fit")},
        }
        arrays = {name: array for part in parts for name, array in part.arrays().items()}
        return replace(acoustic, description=description, arrays=acoustic.arrays | arrays)

    @classmethod
    def of(cls, content: ModelFile) -> Self:
        about, arrays = content.description, content.arrays
        topology, automaton = Topology.of(about["topology"], arrays), Automaton.of(arrays)
        return cls(
            ACOUSTICS[about["acoustic"]](content),
            topology,
            Pronouncer.of(about["units"], arrays),
            automaton,
            Vocabulary.of(arrays, len(topology.units), len(automaton.words)),
            Manner.of(about["manner"]),
            Balance(**{name: float(value) for name, value in about["balance"].items()}),
            Fit(**{name: float(value) for name, value in about["fit"].items()}),
        )


def sounds_of(token: str, pronouncer: Pronouncer, topology: Topology) -> Sounds:
    return topology.numbered(pronouncer.pronounce(pronouncer.key(token)))


def lack_in(token: str, pronouncer: Pronouncer, topology: Topology) -> str:
    """Why a word has no sounds."""
    said = pronouncer.pronounce(pronouncer.key(token))
    lacking = [unit for each in said for unit in each if unit not in topology.numbers]
    if not lacking:
        return f"{token!r} has no pronunciation"
    if pronouncer.units == "words":
        return f"{token!r} is a word that the model lacks"
    return f"{token!r} has the {pronouncer.units[:-1]} {lacking[0]!r}, which the model lacks"


def vocabulary_of(automaton: Automaton, pronouncer: Pronouncer, topology: Topology) -> Vocabulary:
    vocabulary = Vocabulary.said([sounds_of(w, pronouncer, topology) for w in automaton.words])
    if not len(vocabulary.word):
        cause = lack_in(automaton.words[0], pronouncer, topology) if automaton.words else "none"
        raise DataError(
            f"the model can say none of the words to be read ({cause}); use a lexicon with the "
            "model's units, and a language of its words"
        )
    return vocabulary


def unsayable(system: System) -> Iterable[str]:
    """The words of its language that it has no sounds for."""
    said = set(system.vocabulary.word.tolist())
    return [word for number, word in enumerate(system.automaton.words) if number not in said]
