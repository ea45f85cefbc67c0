"""The times of a transcript's words and phones, and the places where it and the recording disagree.

A filler may take any stretch, and any word may be passed over, each at a price. A long recording is
worked through a window at a time, so memory does not grow with its length.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple, cast

import numpy as np

from lipwise.frames import VIDEO_RATE, Frames, Span
from lipwise.kernels.trellis import viterbi
from lipwise.recognizers.sentences.reader import Opened, lingering, seconds
from lipwise.recognizers.sentences.scores import Scores
from lipwise.recognizers.sentences.system import System, lack_in
from lipwise.recognizers.sentences.transcript import FILLER, Scribe, Slack, Sounds, too_long
from lipwise.results import Phone, Word

POOR, UNSAID, UNWRITTEN = "poor fit", "not said", "not in the transcript"

_WINDOW, _UNSETTLED = 40, 8  # seconds; and at its end, where what follows may yet change the path
_WORDS = 300  # that one window may hold
_SEARCHED = 3000  # words in which a lost place is looked for
_ANCHOR = 9  # words in a row that must fit; twice as many beyond the first window of them
_EDGE = 2  # words
# From how well right words fit, at 0, to how well wrong ones do, at 1:
_FILLER, _DOUBT = 0.55, 0.4  # the price of the filler, and where doubt begins
_OPENING, _SKIP = 0.06, 0.1  # seconds of wrong words that starting it, and passing a word, cost
_BEAM = 20.0  # the same
_BRIEF = 0.12  # seconds of filler, under which it is a click or a breath


class Alignment(NamedTuple):
    words: list[Word]
    doubtful: list[Word]
    lacks: list[str]  # why some words could not be listened for


class _Stretch(NamedTuple):
    """Frames in which a word lies, or a filler. A word that was passed over has none."""

    word: int | None
    frames: Span
    misfit: float = math.inf
    phones: tuple[tuple[int, Span], ...] = ()


class Aligner:
    def __init__(self, system: System) -> None:
        self._system, self._scribe, fit = system, Scribe(system.topology), system.fit
        self._filler, self._doubt = (
            np.interp(x, [0, 1], [fit.right, fit.wrong]) for x in (_FILLER, _DOUBT)
        )
        self._moves = np.vstack([system.topology.moves, system.topology.moves.mean(0)[[0, 0]]])

    def align(self, opened: Opened, span: Span, tokens: Sequence[str]) -> Alignment:
        """Raises `ValueError`, with the cause, if the transcript cannot be the recording's."""
        system, scores = self._system, Scores(self._system, opened, span, len(tokens))
        sounds = list(map(system.sounds, tokens))
        unsayable = dict.fromkeys(t for t, own in zip(tokens, sounds, strict=True) if not own)
        lacks = [lack_in(token, system.pronouncer, system.topology) for token in unsayable]
        if not any(sounds):
            cause = lacks[0] if lacks else "the transcript has no words"
            raise ValueError(
                f"{cause}; check the transcript, and that the model is for its language"
            )
        if sum(map(self._scribe.shortest, sounds)) > scores.whole.length:
            raise ValueError(too_long(len(tokens), span.length / VIDEO_RATE))
        stretches = _given_to_words(list(self._walk(scores, sounds)))
        starts = [each.frames.start for each in stretches[1:]] + [scores.whole.end]
        found = [
            self._word(each, tokens, following, scores.rate, span)
            for each, following in zip(stretches, starts, strict=True)
            if each.word is not None or each.frames.length >= _BRIEF * scores.rate
        ]
        return Alignment([w for w in found if w.text], [w for w in found if w.reason], lacks)

    def _walk(self, scores: Scores, sounds: list[Sounds]) -> Iterator[_Stretch]:
        """Words are taken up only at anchors, so chance likenesses cannot lead it astray."""
        size, unsettled = (round(each * scores.rate) for each in (_WINDOW, _UNSETTLED))
        done, end, word = scores.whole.first, scores.whole.stop, 0
        frame = done
        while frame < end and (end - done > size or len(sounds) - word > _WORDS):
            heard = scores.frames(frame, min(frame + size, end))
            if found := self._anchored(heard, sounds, word, adjoins=frame == done):
                first, last = cast(int, found[0].word), cast(int, found[-1].word)
                yield from self._bridge(
                    scores, Span(done, found[0].frames.start), sounds[:first], word
                )
                yield from found
                frame, done, word = found[-1].frames.stop, found[-1].frames.stop, last + 1
            else:
                frame = end if frame + size >= end else frame + size - unsettled
        yield from self._bridge(scores, Span(done, end), sounds, word)

    def _anchored(
        self, heard: Frames, sounds: list[Sounds], word: int, adjoins: bool
    ) -> list[_Stretch]:
        """From the window's first run of words that fit to its last; looked for ever further on."""
        further = range(word, min(word + _SEARCHED, len(sounds)), _WORDS * 2 // 3)
        for first, anywhere in [(word, False)] * adjoins + [(first, True) for first in further]:
            found = self._window(heard, sounds, first, closed=False, anywhere=anywhere)
            fits = np.array([e.misfit <= self._doubt for e in found[:-_EDGE]], bool)
            runs = np.flatnonzero(np.diff(fits, prepend=False, append=False)).reshape(-1, 2)
            if len(runs := runs[np.ptp(runs, 1) >= _ANCHOR * (1 + (first > word))]):
                # The ends of a run are the likeliest to be there by chance.
                return found[runs[0, 0] + _EDGE * bool(anywhere or runs[0, 0]) : runs[-1, 1] - 1]
            if sum(each.frames.length for each in found) < _UNSETTLED / 2 * heard.rate:
                break  # too little is said
        return []

    def _bridge(
        self, scores: Scores, frames: Span, sounds: list[Sounds], word: int
    ) -> Iterator[_Stretch]:
        """The words from `word` to the last, as well as they go in these frames."""
        size, unsettled = (round(each * scores.rate) for each in (_WINDOW, _UNSETTLED))
        frame, end = frames.first, frames.stop
        while frame < end:
            last = end - frame <= size + unsettled
            stop = end if last else frame + size - unsettled
            heard = scores.frames(frame, end if last else frame + size)
            for each in self._window(heard, sounds, word, closed=last):
                if each.frames.start < stop and each.word is None:
                    yield each._replace(frames=each.frames.widened(0, Span(frame, stop)))
                elif each.frames.start < stop and each.word is not None:
                    word, stop = each.word + 1, max(stop, each.frames.stop)
                    yield each
            frame = stop
        yield from (_Stretch(k, Span(end, end)) for k in range(word, len(sounds)))

    def _window(
        self, heard: Frames, sounds: list[Sounds], first: int, closed: bool, anywhere: bool = False
    ) -> list[_Stretch]:
        """Align the words from `first` on. Unless `closed`, the frames may end before they do."""
        second = self._system.fit.wrong * heard.rate
        words = sounds[first : first + _WORDS]
        script = self._scribe.script(words, Slack(_OPENING * second, _SKIP * second))
        trellis = script.trellis(self._moves)
        if anywhere:
            earliest = -0.01 * script.word  # of passages that are alike
            trellis = trellis._replace(start=np.where(script.unit < 0, earliest, -math.inf))
        if not closed or first + _WORDS < len(sounds):
            trellis = trellis._replace(final=np.zeros_like(trellis.final))
        elif len(words):  # the words that are left over need no frames
            left = (len(words) - script.word) * -_SKIP * second
            trellis = trellis._replace(final=np.where(script.unit < 0, left, trellis.final))
        scores = np.empty((len(heard), len(self._moves)), np.float32)
        np.subtract(heard.values, heard.values.max(1, keepdims=True), out=scores[:, :-1])
        scores[:, -1] = -self._filler
        _, path = viterbi(scores, trellis, _BEAM * second)
        misfits = -scores[np.arange(len(path)), script.state[path]]
        unit, word, place = script.unit[path], script.word[path], script.place[path]
        edges = np.flatnonzero(np.diff([unit, word, place], prepend=-9, append=-9).any(0)).tolist()
        found: list[_Stretch] = []
        expected = word[0] if anywhere else 0
        for (at, kind), own in groupby(pairwise(edges), lambda p: (word[p[0]], min(unit[p[0]], 0))):
            parts = list(own)
            start, stop = parts[0][0], parts[-1][1]
            frames = Span(heard.first + start, heard.first + stop)
            found += [
                _Stretch(first + k, Span(frames.start, frames.start)) for k in range(expected, at)
            ]
            expected = at + (kind == 0)
            if kind == 0:
                phones = tuple((unit[a], Span(heard.first + a, heard.first + b)) for a, b in parts)
                found.append(_Stretch(first + at, frames, misfits[start:stop].mean(), phones))
            elif kind == FILLER:
                found.append(_Stretch(None, frames))
        return found

    def _word(
        self, found: _Stretch, tokens: Sequence[str], following: float, rate: float, span: Span
    ) -> Word:
        if found.word is None or not found.phones:
            text = None if found.word is None else tokens[found.word]
            reason = UNWRITTEN if not text else POOR if found.frames.length else UNSAID
            return Word(text, *seconds(found.frames, rate, span), 0.0, reason=reason)
        fit, units = self._system.fit, self._system.topology.units
        end = min(found.frames.end + lingering(self._system, rate), following)
        ends = [*(frames.end for _, frames in found.phones[:-1]), end]
        surprise = 8 * (found.misfit - self._doubt) / (fit.wrong - fit.right)
        return Word(
            tokens[found.word],
            *seconds(Span(found.frames.start, end), rate, span),
            round(1 / (1 + math.exp(min(surprise, 50))), 4),
            reason=POOR if surprise > 0 else None,
            phones=tuple(
                Phone(units[unit], *seconds(Span(frames.start, stop), rate, span))
                for (unit, frames), stop in zip(found.phones, ends, strict=True)
            ),
        )


def _given_to_words(stretches: list[_Stretch]) -> list[_Stretch]:
    """Where a filler stands in for a few words, as it does for a typo, they share its frames."""
    settled: list[_Stretch] = []
    for timed, own in groupby(stretches, lambda each: bool(each.phones)):
        run = list(own)
        words = [each.word for each in run if each.word is not None]
        # Passing over a word takes one frame of filler.
        fillers = [each.frames for each in run if each.word is None and each.frames.length > 1]
        if timed or not fillers:
            settled += [each for each in run if each.word is not None]
            continue
        whole = Span(fillers[0].start, fillers[-1].end)
        if not words or len(words) > 3 or whole.length < 4 * len(words):
            settled += [_Stretch(word, Span(whole.start, whole.start)) for word in words]
            settled.append(_Stretch(None, whole))
            continue
        edges = pairwise(np.linspace(*whole, len(words) + 1).round().tolist())
        settled += [_Stretch(word, Span(*pair)) for word, pair in zip(words, edges, strict=True)]
    return settled
