"""Acoustic models: a stretch of a recording in, a log likelihood for each state and frame out.

The decoder compares states within a frame, so any constant may be added to a frame's scores.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from lipwise.frames import VIDEO_RATE, Frames, Span
from lipwise.modelfile import ModelFile
from lipwise.recognizers.sentences.hmm import Density
from lipwise.recognizers.sentences.mixtures import Mixtures
from lipwise.recognizers.sentences.observations import OBSERVERS, RATE, STEPS
from lipwise.recognizers.words import GRAPHS
from lipwise.runtime import Graph, threads_for
from lipwise.streams.encoder import Encoder
from lipwise.streams.reel import Featured, Reel
from lipwise.streams.senses import SENSES, USES, Packed, use_of

NETWORK_STEPS = 2  # sets of scores that a network gives for each frame of a reel
_CLARITIES = (0.3, 0.7)  # between which the mixtures of a `Blend` come to count in full

Hearing = Callable[[Span], Frames]  # from frames of a reel, to scores at the model's own rate


class Acoustics(Protocol):
    def __call__(self, reel: Reel) -> Hearing: ...


class Gaussian:
    """A density for each stream. Where there are two, the clearer has the greater say."""

    def __init__(self, densities: Mapping[str, Density], lips: Packed | None) -> None:
        self._densities, self._packed, self._lips = densities, lips, lips.unpack() if lips else None

    def __call__(self, reel: Reel) -> Hearing:
        opened = Featured(reel, self._lips, None)
        streams = [name for name in self._densities if name in reel.signals]

        def hear(span: Span) -> Frames:
            scores, total, first = np.zeros((1, 1), np.float32), np.float32(0), span.first * STEPS
            for name in streams:
                frames = OBSERVERS[name].frames(opened, span)
                say = frames.weights
                if name == "voice" and len(streams) > 1:
                    say = np.interp(reel.clarity(span), [0, 1], SENSES[name].say).astype(np.float32)
                scores = scores + self._densities[name].scores(frames.values) * say[:, None]
                total = total + say
            return Frames(scores / np.maximum(total, 1)[:, None], np.minimum(total, 1), RATE, first)

        return hear

    def content(self) -> ModelFile:
        arrays = {
            f"{stream}-{name}": array.astype(np.float32)
            for stream, (projection, of) in self._densities.items()
            for name, array in zip(
                _DENSITY, (projection, of.weights, of.means, of.variances), strict=True
            )
        }
        encoders = {s: {"preprocessing": SENSES[s].preprocessing} for s in self._densities}
        encoders |= {"lips": self._packed.about} if self._packed else {}
        graphs = {"lips": self._packed.graph} if self._packed else {}
        use = use_of(sorted(self._densities))
        return ModelFile(
            {"stream": use, "precision": "float32", "encoders": encoders}, graphs, arrays
        )

    @classmethod
    def of(cls, content: ModelFile, streams: Sequence[str] = ()) -> "Gaussian":
        about, densities = content.description, {}
        for stream in streams or USES[about["stream"]]:
            projection, *rest = (content.arrays[f"{stream}-{name}"] for name in _DENSITY)
            densities[stream] = Density(projection, Mixtures(*rest))
        if "lips" not in densities:
            return cls(densities, None)
        return cls(densities, Packed("lips", about["encoders"]["lips"], content.graphs["lips"]))


_DENSITY = ("projection", "weights", "means", "variances")


@dataclass(frozen=True)
class Neural:
    """A hybrid's bias has its states' log priors taken off, which makes its scores likelihoods."""

    lips: Encoder | None
    voice: Graph | None
    head: Graph
    weight: np.ndarray  # (state of the head, NETWORK_STEPS * states)
    bias: np.ndarray
    rate: int

    def __call__(self, reel: Reel) -> Hearing:
        opened, each = Featured(reel, self.lips, self.voice), self.rate // VIDEO_RATE

        def hear(span: Span) -> Frames:
            frames = opened.frames(span)
            scores = self.head(frames.values[None])[0][0] @ self.weight + self.bias
            scores = (scores * frames.weights[:, None]).reshape(len(frames) * NETWORK_STEPS, -1)
            scores, weights = scores.repeat(each // NETWORK_STEPS, 0), frames.weights.repeat(each)
            return Frames(scores, weights, self.rate, span.first * each)

        return hear

    @classmethod
    def of(cls, content: ModelFile) -> "Neural":
        about: dict[str, Any] = content.description
        threads = threads_for(about["macs"])
        fronts = {s: Graph(content.graphs[GRAPHS[s]], threads) for s in USES[about["stream"]]}
        return cls(
            Encoder(fronts["lips"], int(about["reach"])) if "lips" in fronts else None,
            fronts.get("voice"),
            Graph(content.graphs["head"], threads),
            content.arrays["weight"].T.astype(np.float32),
            content.arrays["bias"].astype(np.float32),
            RATES[about["acoustic"]],
        )


@dataclass(frozen=True)
class Blend:
    """A hybrid with the voice's mixtures, which make other mistakes.

    They never heard noise, so their `share` shrinks with the voice's clarity.
    """

    neural: Neural
    gaussian: Gaussian
    share: float

    def __call__(self, reel: Reel) -> Hearing:
        if "voice" not in reel.signals:
            return self.neural(reel)
        neural, gaussian = self.neural(reel), self.gaussian(reel)

        def hear(span: Span) -> Frames:
            shares = np.interp(reel.clarity(span), _CLARITIES, (0, self.share))
            frames, shares = neural(span), shares.astype(np.float32)[:, None]
            return replace(frames, values=frames.values + shares * gaussian(span).values)

        return hear


def _hybrid(content: ModelFile) -> Acoustics:
    neural, share = Neural.of(content), float(content.description.get("blend", 0))
    return Blend(neural, Gaussian.of(content, ("voice",)), share) if share else neural


RATES = {
    "hmm": RATE,
    "hybrid": RATE,
    "ctc": NETWORK_STEPS * VIDEO_RATE,
}  # frames of scores a second
ACOUSTICS: dict[str, Callable[[ModelFile], Acoustics]] = {
    "hmm": Gaussian.of,
    "hybrid": _hybrid,
    "ctc": Neural.of,
}
