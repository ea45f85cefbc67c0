"""Taught templates as an acoustic model: each of their frames is a state (Ney, 1984)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from lipwise.frames import VIDEO_RATE, Frames, Span
from lipwise.language.automaton import Automaton
from lipwise.language.lexicon import Lexicon
from lipwise.language.pronouncer import Pronouncer
from lipwise.language.text import fold
from lipwise.recognizers.lesson import Lesson
from lipwise.recognizers.sentences.acoustics import Hearing
from lipwise.recognizers.sentences.decoder import Balance
from lipwise.recognizers.sentences.system import Fit, System, vocabulary_of
from lipwise.recognizers.sentences.topology import Topology
from lipwise.recognizers.templates import Digest
from lipwise.recognizers.words import Manner
from lipwise.streams import activity
from lipwise.streams.reel import Reel

_SHARPNESS = 10.0  # nats for the distance between unrelated frames
_STAY = -1.0  # nats
# The distance of a frame from a pause, over that between unrelated frames, by its strength.
_STRENGTHS, _PAUSE = (0.5, 2.0), (0.45, 1.0)
_BALANCE = Balance(3.0, 3.0, 25.0)
_FIT = Fit(2.0, 6.0, 6.0)
_LONGEST = 10 * VIDEO_RATE


@dataclass(frozen=True)
class _Frames:
    lesson: Lesson
    means: np.ndarray  # (dimension, states); the first state is the pause
    spread: float

    def __call__(self, reel: Reel) -> Hearing:
        front = self.lesson.front
        track = front.over(
            {name: reel.signals[name] for name in front.packed if name in reel.signals}
        )
        each = round(track.rate / VIDEO_RATE)

        def hear(span: Span) -> Frames:
            own = Span(span.first * each, min(span.stop * each, track.whole.stop))
            frames = track.frames(own)
            distances = (1 - self.lesson.space.query(frames) @ self.means) / self.spread
            distances[:, 0] = np.interp(track.activity(own).strength, _STRENGTHS, _PAUSE)
            return replace(frames, values=-_SHARPNESS * distances * frames.weights[:, None])

        return hear


def strings(
    lesson: Lesson, digest: Digest, lexicon: Lexicon | None, language: Automaton | None
) -> System:
    """With a lexicon, the taught labels are its phones. With no language, any word may follow."""
    names = lesson.labels if lexicon else map(fold, lesson.labels)
    means = {name: each.means for name, each in zip(names, digest.averages, strict=True)}
    topology = Topology.hmm({name: len(own) for name, own in means.items()}, 1, skips=True)
    topology.moves[:] = _STAY, 0
    topology.moves[0] = 0
    if lexicon:
        pronouncer = Pronouncer("phones", _in_labels(lexicon, {fold(name): name for name in means}))
    else:
        spellings = {fold(label): label for label in lesson.labels}
        pronouncer = Pronouncer("words", Lexicon({key: ((key,),) for key in means}, spellings))
    automaton = language or Automaton.loop(pronouncer.lexicon.spellings.values())
    table = np.pad(np.concatenate(list(means.values()), dtype=np.float32), ((1, 0), (0, 0)))
    return System(
        _Frames(lesson, table.T, digest.spread),
        topology,
        pronouncer,
        automaton,
        vocabulary_of(automaton, pronouncer, topology),
        Manner(False, True, _LONGEST, round(activity.PAUSE * VIDEO_RATE), activity.SPEECH / 2),
        _BALANCE,
        _FIT,
    )


def _in_labels(lexicon: Lexicon, labels: Mapping[str, str]) -> Lexicon:
    """Its phones match the labels in any letter case."""
    exact = set(labels.values())
    entries = {
        word: tuple(tuple(p if p in exact else labels.get(fold(p), p) for p in way) for way in ways)
        for word, ways in lexicon.entries.items()
    }
    return Lexicon(entries, lexicon.spellings)
