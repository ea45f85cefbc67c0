"""What search and discovery compare: the frames of any encoder, less who is speaking and where."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lipwise import modelfile
from lipwise.errors import ModelError, UsageError
from lipwise.frames import Span
from lipwise.kernels.distances import unit
from lipwise.runtime import Graph
from lipwise.sound.analysis import Analysis
from lipwise.sound.extractor import Extractor
from lipwise.streams.encoder import Encoder
from lipwise.streams.pretrained import Pretrained
from lipwise.streams.senses import Packed, Source, bundled_encoder, streams_of, use_of
from lipwise.streams.track import Front, Track

KIND = "features"  # of a model file
# The graphs that `embed` learns: (1, time, width) to (1, time, new width), and, for words of one
# length, (words, time, width) to (words, size).
FRAMES, WORDS = "frames", "words"

_NEARBY = 5  # seconds on either side, whose speech gives the mean
_DOUBT = 0.5  # seconds of speech at which half of its mean is taken out
_PIECE = 40  # seconds worked on at a time
_CEPSTRA = Analysis(deltas=2)


class Passage(NamedTuple):
    """A recording, or a span of it. Frame k of `values` is frame `first + k` of the recording."""

    path: Path
    values: np.ndarray  # (time, width) float32 of length 1; shorter, down to 0, if badly seen
    rate: float
    first: int
    strength: np.ndarray  # (time,) how much goes on, from 1 where speech begins
    utterances: np.ndarray  # (count, 2) the first and the stop of the speech between pauses
    speaker: str | None = None

    def seconds(self, frame: float) -> float:
        """The time in the recording at which a frame of `values` starts."""
        return round(float(self.first + frame) / self.rate, 3)


@dataclass(frozen=True)
class Cepstra:
    """MFCCs with two orders of slopes, at 100 frames a second."""

    about: dict[str, Any] = field(default_factory=lambda: {"name": "mfcc", "width": 39})

    def unpack(self) -> Encoder:
        return Encoder(lambda sound: [Extractor(_CEPSTRA).whole([sound])[None]], 48, 1, np.ravel)


# How each kind of encoder is made from its stream, its description and its graph.
_KINDS: dict[str, Callable[[str, dict[str, Any], bytes], Source]] = {
    "Packed": Packed,
    "Cepstra": lambda stream, about, graph: Cepstra(),
    "Pretrained": lambda stream, about, graph: Pretrained(about),
}


@dataclass(frozen=True)
class Features:
    """Threads may share it, and it can be sent to another machine."""

    name: str
    encoders: Mapping[str, Source]  # for each stream
    learned: Mapping[str, bytes] = field(default_factory=dict)  # `FRAMES`, `WORDS` or both

    @classmethod
    def named(cls, name: str | os.PathLike[str] | None, use: str) -> "Features":
        """ "encoder", "mfcc", a pretrained model's name or folder, or a file that `save` wrote."""
        name = os.fspath(name or "encoder")
        if name.lower() == "encoder":
            return cls("encoder", {s: bundled_encoder(s, "text") for s in streams_of(use)})
        if os.path.isfile(name) or name.lower().endswith(".lipwise"):
            return cls.load(Path(name))
        if name.lower() != "mfcc" and "/" not in name and not os.path.isdir(name):
            raise UsageError(
                f"there are no features {name!r}; try encoder, mfcc, a file from lipwise embed, "
                "or a pretrained model such as facebook/wav2vec2-base-960h"
            )
        source = Cepstra() if name.lower() == "mfcc" else Pretrained.named(name)
        return cls(source.about["name"], {"voice": source})

    @classmethod
    def load(cls, path: Path) -> "Features":
        content = modelfile.load(path)
        with modelfile.interpreting(path):
            if content.description["kind"] != KIND:
                raise ModelError(f"{path}: holds no features; name a file made by lipwise embed")
            return cls.of(content.description, content.graphs)

    @classmethod
    def of(cls, about: Mapping[str, Any], graphs: Mapping[str, bytes]) -> "Features":
        """From what `stored` gave. Raises `ValueError` or the like if the parts do not fit."""
        encoders = {
            stream: _KINDS[each["kind"]](stream, each["about"], graphs.get(stream, b""))
            for stream, each in about["encoders"].items()
        }
        learned = {name: graphs[name] for name in (FRAMES, WORDS) if name in graphs}
        features = cls(str(about["name"]), encoders, learned)
        if not (features.use and features.width):
            raise ValueError("it gives no frames")
        if WORDS in learned:
            features.graphs[WORDS](np.ones((2, 3, features.width), np.float32))
        return features

    @property
    def stored(self) -> modelfile.ModelFile:
        encoders = {
            stream: {"kind": type(each).__name__, "about": each.about}
            for stream, each in self.encoders.items()
        }
        own = {s: each.graph for s, each in self.encoders.items() if isinstance(each, Packed)}
        about = {"kind": KIND, "name": self.name, "stream": self.use, "encoders": encoders}
        return modelfile.ModelFile(about, own | dict(self.learned))

    def save(self, path: Path, **more: Any) -> None:
        """`more` goes into the description."""
        modelfile.save(
            modelfile.ModelFile(self.stored.description | more, self.stored.graphs), path
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.name, self.encoders, self.learned)

    @property
    def use(self) -> str:
        return use_of(self.encoders)

    @cached_property
    def identity(self) -> str:
        """Equal for features that give equal frames."""
        digest = hashlib.sha256(
            json.dumps(self.stored.description["encoders"], sort_keys=True).encode()
        )
        for name in sorted(set(self.stored.graphs) - {WORDS}):
            digest.update(self.stored.graphs[name])
        return digest.hexdigest()[:16]

    @cached_property
    def front(self) -> Front[Source]:
        return Front(self.encoders)

    @property
    def rate(self) -> float:
        return self.front.rate

    @cached_property
    def width(self) -> int:
        return self._refined(np.ones((1, sum(self.front.widths.values())), np.float32)).shape[1]

    @cached_property
    def graphs(self) -> dict[str, Graph]:
        """Those that were learned."""
        return {name: Graph(graph) for name, graph in self.learned.items()}

    def passage(
        self, track: Track, span: Span, speaker: str | None = None, threads: int = 1
    ) -> Passage:
        """A frame has the same values whichever span it is asked for in."""
        first = min(round(span.start), track.whole.stop - 1)
        span = Span(first, min(max(round(span.end), first + 1), track.whole.stop))
        activity, step = track.activity(span), round(_PIECE * self.rate)
        values = np.empty((int(span.length), self.width), np.float32)

        def fill(at: int) -> None:
            piece = Span(first + at, min(first + at + step, span.end))
            values[at : at + step] = self._piece(track, piece)

        with ThreadPoolExecutor(threads) as pool:
            list((pool.map if len(values) > step else map)(fill, range(0, len(values), step)))
        spoken = np.array(activity.utterances(self.front.pause), int).reshape(-1, 2) - first
        strength = activity.strength.astype(np.float32)
        return Passage(track.source, values, self.rate, first, strength, spoken, speaker)

    def _piece(self, track: Track, span: Span) -> np.ndarray:
        reach = round(_NEARBY * self.rate)
        around = span.widened(reach, Span(0, track.whole.stop))
        frames, strength = track.frames(around), track.activity(around).strength
        speech = (np.minimum(strength, 1) ** 2 * frames.weights)[:, None].astype(np.float32)
        inside = slice(span.first - around.first, span.stop - around.first)
        at = np.arange(len(frames))[inside]
        low, high = np.maximum(at - reach, 0), np.minimum(at + reach + 1, len(frames))

        def nearby(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((len(values) + 1, values.shape[1]))
            np.cumsum(values, 0, out=sums[1:])
            return sums[high] - sums[low]

        amount = nearby(speech)
        if all(isinstance(each, Packed) for each in self.encoders.values()):
            mean = nearby(speech * frames.values) / (amount + _DOUBT * self.rate)
            values = frames.values[inside] - mean.astype(np.float32)
        else:  # their columns have no common scale, and no natural zero
            weights = speech + np.float32(1e-3)
            amount = nearby(weights)
            mean = nearby(weights * frames.values) / amount
            spread = nearby(weights * frames.values.astype(float) ** 2) / amount - mean**2
            values = ((frames.values[inside] - mean) / np.sqrt(spread + 1e-6)).astype(np.float32)
        if not np.isscalar(frames.leaning):
            values *= np.sqrt(np.asarray(frames.leaning)[inside])
        return self._refined(unit(values)) * frames.weights[inside, None]

    def _refined(self, values: np.ndarray) -> np.ndarray:
        return unit(self.graphs[FRAMES](values[None])[0][0]) if FRAMES in self.learned else values
