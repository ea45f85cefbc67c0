"""One page's camera and microphone: its messages in, and the events that answer them out."""

import struct
from dataclasses import asdict
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from lipwise.errors import LipwiseError, MediaError, UsageError
from lipwise.jobs.reading.listener import Listener, Said
from lipwise.jobs.reading.model import Model
from lipwise.recognizers.lesson import BRIEF
from lipwise.recognizers.recorder import Recorder
from lipwise.results import Utterance
from lipwise.streams.feed import SOURCE, Feed
from lipwise.streams.lips import LipOptions
from lipwise.web.books import Books
from lipwise.web.takes import live_take

Event = dict[str, Any]

_HEADER = struct.Struct("<dI")  # seconds, and the sample rate; a JPEG has 0
_REPORT_EVERY = 3  # messages
_WAIT = 6  # seconds for a take to begin
_RUNNERS_UP = 4


class _Command(BaseModel):
    do: Literal["rest", "listen", "hold", "take", "finish", "correct", "switch"]
    phrase: int = Field(default=0, ge=0, lt=2**63)
    start: float = 0  # names an utterance


class Session:
    def __init__(self, books: Books, book: int) -> None:
        self._books, self._book, self._front = books, book, books.front(book)
        books.shelf.get("books", book)
        self._feed = Feed(tuple(self._front.packed), LipOptions(), drop=True)
        self._listener = Listener(self._feed, None)
        self._doing, self._since = _Command(do="rest"), 0.0
        self._model: Model | None = None
        self._phrases: dict[str, int] = {}
        self._changes = -1  # of the shelf, when the model was fetched
        self._messages = self._pictures = 0

    def handle(self, message: bytes | str) -> list[Event]:
        try:
            events = self._obey(message) if isinstance(message, str) else self._push(message)
        except LipwiseError as error:
            events = [_error(error)]
        self._messages += 1
        if self._messages % _REPORT_EVERY == 0:
            listener = self._listener
            counts = {
                "pictures": self._pictures,
                "dropped": listener.dropped,
                "changes": self._books.shelf.changes,
            }
            events.append(
                {"event": "view", **asdict(listener.view), "speaking": listener.speaking, **counts}
            )
        return events

    def _push(self, message: bytes) -> list[Event]:
        if len(message) <= _HEADER.size:
            raise UsageError("a message is too short; send a header, and then a JPEG or samples")
        (time, rate), body = _HEADER.unpack_from(message), memoryview(message)[_HEADER.size :]
        self._pictures += not rate
        if self._doing.do == "listen" and self._changes != self._books.shelf.changes:
            self._attend(self._doing)
        if rate:
            found = self._listener.push_sound(
                np.frombuffer(body, "<f4", len(body) // 4), rate, time
            )
        else:
            found = self._listener.push_picture(body, time)
        waited = self._feed.now - self._since > _WAIT and not self._listener.speaking
        return self._answer(found, over=self._doing.do == "take" and waited)

    def _obey(self, message: str) -> list[Event]:
        try:
            command = _Command.model_validate_json(message)
        except ValidationError:
            raise UsageError("a command is not understood; see the manual's API page") from None
        match command.do:
            case "finish":
                return self._answer(self._listener.finish(), over=self._doing.do != "listen")
            case "switch":
                self._listener.switch_face()
            case "correct":
                said = [s for s in self._listener.recent if s.utterance.start == command.start]
                if not said:
                    raise UsageError("that was said too long ago to learn from; say it again")
                return [self._keep(said[-1], command.phrase, "corrected")]
            case _:
                # Being told again to listen must not cut off what is being said.
                self._model = self._model if command.do == self._doing.do == "listen" else None
                self._attend(command)
        return []

    def _attend(self, command: _Command) -> None:
        """If the book cannot be listened with, this leaves the session at rest."""
        self._doing, self._since, before = _Command(do="rest"), self._feed.now, self._model
        if command.do in ("listen", "hold"):
            self._changes = self._books.shelf.changes
            try:
                self._model = self._books.model(self._book)
            except LipwiseError:
                self._listener.attend(None)
                raise
            self._phrases = self._books.phrases(self._book)
            if self._model is not before:
                self._listener.attend(self._model.live_reader())
        else:
            self._listener.attend(Recorder(self._front) if command.do == "take" else None)
        if command.do == "hold":
            self._listener.hold()
        self._doing = command

    def _answer(self, found: list[Utterance], *, over: bool) -> list[Event]:
        doing = self._doing
        if doing.do != "listen" and (found or over):
            self._attend(_Command(do="rest"))
        if doing.do == "take" and found:
            return [self._keep(self._listener.recent[-len(found)], doing.phrase, "took")]
        if doing.do == "take" and over:
            advice = self._listener.view.advice
            raise MediaError(f"nothing was said{f' ({advice})' * bool(advice)}; try again")
        return [self._heard(u) for u in found if doing.do != "listen" or not _is_twitch(u)]

    def _keep(self, said: Said, phrase: int, event: str) -> Event:
        take = self._books.add_take(self._book, phrase, *live_take(self._front, said))
        return {"event": event, "take": take, "phrase": phrase}

    def _heard(self, utterance: Utterance) -> Event:
        """A phrase found inside something unknown is offered, not said: the rest may reverse it."""
        gaps = [w for w in utterance.unknown if w.end - w.start > BRIEF and w.reason != "no face"]
        said = () if gaps else utterance.words
        parts = sorted((*utterance.words, *utterance.unknown), key=lambda w: w.start - w.end)
        likely = dict.fromkeys(candidate.text for part in parts for candidate in part.candidates)
        others = [text for text in likely if [text] != [word.text for word in said]]
        return {
            "event": "heard",
            "start": utterance.start,
            "end": utterance.end,
            "text": utterance.text if said else None,
            "score": utterance.score,
            "reason": None if said else (gaps or utterance.unknown)[0].reason,
            "phrases": [self._phrases.get(word.text or "") for word in said],
            "others": [self._phrases[t] for t in others[:_RUNNERS_UP] if t in self._phrases],
        }


def _is_twitch(utterance: Utterance) -> bool:
    """Hands-free, it is not worth showing."""
    faint = all(part.reason == "still mouth" for part in utterance.unknown)
    return not utterance.text and (faint or utterance.end - utterance.start <= BRIEF)


def _error(error: LipwiseError) -> Event:
    return {"event": "error", "error": str(error).replace(f"{SOURCE}:", "The take:")}
