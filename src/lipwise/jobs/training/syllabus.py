"""The sentences that a model learns from and is judged on, with the units of their words."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from lipwise.errors import DataError, MediaError
from lipwise.frames import VIDEO_RATE
from lipwise.jobs.reading.wording import Wording
from lipwise.kernels.trellis import viterbi
from lipwise.language.automaton import Automaton
from lipwise.recognizers.examples import Example, manner_of
from lipwise.recognizers.sentences.acoustics import Acoustics
from lipwise.recognizers.sentences.decoder import Balance
from lipwise.recognizers.sentences.hmm import Trainer
from lipwise.recognizers.sentences.observations import OBSERVERS, RATE, STEPS, quiet
from lipwise.recognizers.sentences.system import Fit, System, lack_in, sounds_of, vocabulary_of
from lipwise.recognizers.sentences.topology import MAX_UNITS, Topology
from lipwise.recognizers.sentences.transcript import Scribe, Sounds, too_long
from lipwise.recognizers.sentences.tuning import Judge
from lipwise.results import OnProgress, notify
from lipwise.streams.activity import SPEECH
from lipwise.streams.reel import Featured, Reel
from lipwise.streams.senses import bundled_encoder
from lipwise.streams.voice import voice_signal

_VALIDATION_SHARE = 0.1
_MOST_HELD = 300 * VIDEO_RATE  # frames that are held out, or a little more
_MOST_JUDGED = 600 * VIDEO_RATE  # of those that the user gave
_MANY = 10  # speakers or recordings, from which whole ones are held out
_PACE = 30  # seconds of speech that are taken on for each second that is left


class Syllabus:
    """What cannot be used is skipped, and named."""

    def __init__(
        self,
        train: list[Example],
        val: list[Example],
        val_given: bool,
        wording: Wording,
        seed: int,
        deadline: float,
        report: OnProgress,
    ) -> None:
        self.wording, self._report, self.guide = wording, report, ""
        train = self._in_time(self._kept(train, self._unpronounced), deadline)
        self.topology = self._topology(train)
        train = self._kept(train, self._unfit)
        if not train:
            raise DataError("no sentence could be used; mend those that were skipped")
        if not val_given:
            train, val = self._hold_out(train, seed)
        self.topology = self._topology(train, self.topology)
        val = self._kept(val, self._unfit)
        if val_given and not val:
            raise DataError("no sentence is left to validate on; correct the --val data")
        self._texts = [each.text for each in (*train, *val)]
        self.train, self.held_out, self.val = train, bool(val), val or train
        self.val = self.val[:: math.ceil(sum(e.span.length for e in self.val) / _MOST_JUDGED)]
        self.spellings, self.manner = wording.spellings(self._texts), manner_of(train)
        self._language = wording.automaton([each.text for each in train], self.spellings)
        self._vocabulary = vocabulary_of(self._language, wording.pronouncer, self.topology)

    @property
    def streams(self) -> set[str]:
        """That can align the sentences. Lips may be guided by a voice that they will never hear."""
        streams = set(self._heard[self.train[0].reel].signals)
        if len(streams) > 1:  # a camera records sound even if the words are only mouthed
            peaks = [self._heard[each.reel].strength(each.span).max() for each in self.train]
            return streams if np.percentile(peaks, 10) > SPEECH else {"lips"}
        return streams

    def frames(self, stream: str, examples: Sequence[Example] = ()) -> list[np.ndarray]:
        lips = bundled_encoder("lips", "text").unpack() if stream == "lips" else None
        return [
            OBSERVERS[stream].frames(Featured(self._heard[e.reel], lips, None), e.span).values
            for e in examples or self.train
        ]

    def quiet(self, stream: str) -> list[np.ndarray]:
        return [quiet(self._heard[each.reel], each.span, stream) for each in self.train]

    def sounds(self, examples: Iterable[Example]) -> list[list[Sounds]]:
        pronouncer, keys = self.wording.pronouncer, self.wording.pronouncer.keys
        return [
            [sounds_of(key, pronouncer, self.topology) for key in keys(e.text)] for e in examples
        ]

    def aligned(self, trainer: Trainer) -> list[tuple[list[Example], list[np.ndarray]]]:
        """The training and the validation sentences, with their states."""
        scribe, density, states = Scribe(trainer.topology), trainer.density, []
        for said, frames in zip(
            self.sounds(self.val), self.frames(self.guide, self.val), strict=True
        ):
            script = scribe.script(said)
            used, trellis = script.narrowed(trainer.topology.moves)
            states.append(script.state[viterbi(density.scores(frames, used), trellis)[1]])
        return [(self.train, trainer.states()), (self.val, states)]

    def judge(self, acoustics: Acoustics, topology: Topology, balance: Balance) -> Judge:
        words = self.wording.pronouncer, self._language, self._vocabulary
        system = System(acoustics, topology, *words, self.manner, balance, Fit())
        return Judge(system, [replace(each, reel=self._heard[each.reel]) for each in self.val])

    def whole_language(self) -> Automaton:
        return self.wording.automaton(self._texts, self.spellings)

    @cached_property
    def _heard(self) -> dict[Reel, Reel]:
        """Each reel with its sound, if they all have some."""
        reels = dict.fromkeys(each.reel for each in (*self.train, *self.val))
        heard = {reel: _with_sound(reel) for reel in reels}
        silent = [reel for reel in reels if "voice" not in heard[reel].signals]
        if 0 < len(silent) < len(reels) / 2:
            notify(
                self._report,
                f"{silent[0].signals['lips'].source} has no sound ({len(silent)} of {len(reels)} "
                "clips), so the lips alone align them all; without such clips, the voice would",
            )
        return {reel: reel for reel in reels} if silent else heard

    def _kept(
        self, examples: list[Example], fault: Callable[[Example], str | None]
    ) -> list[Example]:
        causes = list(map(fault, examples))
        for example, cause in zip(examples, causes, strict=True):
            if cause:
                notify(self._report, f"Skipped {example.where}: {cause}")
        return [example for example, cause in zip(examples, causes, strict=True) if not cause]

    def _unpronounced(self, example: Example) -> str | None:
        keys, pronounce = (
            self.wording.pronouncer.keys(example.text),
            self.wording.pronouncer.pronounce,
        )
        for key in keys:
            if not any(len(each) <= MAX_UNITS for each in pronounce(key)):
                return (
                    f"{key[:60]!r} has no pronunciation of up to {MAX_UNITS} units; add it to the "
                    "lexicon, or put spaces between words"
                )
        return None if keys else "the transcript has no words; fill it in"

    def _unfit(self, example: Example) -> str | None:
        (words,) = self.sounds([example])
        for key, sounds in zip(self.wording.pronouncer.keys(example.text), words, strict=True):
            if not sounds:
                return f"{lack_in(key, self.wording.pronouncer, self.topology)}; train on it too"
        sizes = np.maximum(self.topology.sizes, 2)  # as a CTC unit takes
        shortest = sum(min(sizes[list(each)].sum() for each in sounds) for sounds in words)
        if shortest <= example.span.length * STEPS:
            return None
        return too_long(len(words), example.span.length / VIDEO_RATE)

    def _units(self, examples: Iterable[Example]) -> Counter[str]:
        keys = Counter(key for each in examples for key in self.wording.pronouncer.keys(each.text))
        ways = (
            (way, n) for key, n in keys.items() for way in self.wording.pronouncer.pronounce(key)
        )
        return Counter(unit for way, n in ways for unit in way * n)

    def _topology(self, examples: list[Example], like: Topology | None = None) -> Topology:
        """Three states to a phone, and to a letter unless they come too fast."""
        units, kind = self._units(examples), self.wording.pronouncer.units
        if not units:
            raise DataError("no sentence could be used; mend those that were skipped")
        if like:
            return Topology.hmm({unit: like.sizes[like.numbers[unit]] for unit in sorted(units)})
        frames = sum(each.span.length for each in examples) * STEPS / units.total()
        size = 2 if kind == "letters" and frames < 0.1 * RATE else 3
        return Topology.hmm(
            {u: min(2 * len(u) + 3, 15) if kind == "words" else size for u in sorted(units)}
        )

    def _in_time(self, examples: list[Example], deadline: float) -> list[Example]:
        ends = np.cumsum([each.span.length for each in examples]) / VIDEO_RATE
        count = int(np.searchsorted(ends, _PACE * max(deadline - time.monotonic(), 10), "right"))
        if count < len(examples):
            left = f"{len(examples) - count} of {len(examples)}"
            notify(self._report, f"Skipped {left} sentences, for lack of time; raise --minutes")
        return examples[:count]

    def _hold_out(self, examples: list[Example], seed: int) -> tuple[list[Example], list[Example]]:
        """Whole speakers if there are many, else whole recordings, else single sentences.

        Every unit keeps most of its sentences to train on. Too few sentences all do.
        """
        ordered = sorted(examples, key=lambda each: (each.reel.key, each.span))
        for name in (lambda e: e.speaker, lambda e: e.reel.key, lambda e: (e.reel.key, e.span)):
            named: dict[Hashable, list[Example]] = defaultdict(list)
            for example in ordered:
                named[name(example)].append(example)
            if len(groups := list(named.values())) >= _MANY:
                break
        else:
            return ordered, []
        room = min(_VALIDATION_SHARE * sum(each.span.length for each in ordered), _MOST_HELD)
        totals, taken, held = self._units(ordered), Counter[str](), set[Example]()
        for index in np.random.default_rng(seed).permutation(len(groups)):
            units, length = self._units(groups[index]), sum(e.span.length for e in groups[index])
            spare = all(2 * (taken[unit] + count) <= totals[unit] for unit, count in units.items())
            if spare and room > 0 and length < 2 * room:
                taken, room = taken + units, room - length
                held.update(groups[index])
        return [e for e in ordered if e not in held], [e for e in ordered if e in held]


def _with_sound(reel: Reel) -> Reel:
    if "voice" not in reel.signals:
        with suppress(MediaError):
            return Reel({**reel.signals, "voice": voice_signal(reel.signals["lips"].source)})
    return reel
