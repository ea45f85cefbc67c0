"""Phrase books: phrases, their takes and recordings, and the model that a book amounts to."""

import json
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from lipwise import modelfile
from lipwise.corpora.record import spelt
from lipwise.errors import MissingError, ModelError, StorageError, UsageError
from lipwise.jobs.reading.model import Model
from lipwise.jobs.teach import MAX_EXAMPLES, arranged, front_for, lesson_in, model_of
from lipwise.recognizers.lesson import Lesson, Take
from lipwise.streams.senses import USES, Packed
from lipwise.streams.track import Front
from lipwise.web.shelf import Shelf, Table

MAX_BOOKS, MAX_PHRASES, MAX_LETTERS = 200, 2000, 500

_OPEN = 8  # books whose networks stay loaded
_TAKES = """FROM takes t JOIN phrases p ON p.id = phrase
    WHERE book = ? AND t.deleted IS NULL AND p.deleted IS NULL ORDER BY text, t.id"""


class _Learnt(NamedTuple):
    takes: tuple[tuple[int, str], ...]  # each one's number and phrase, in the model's order
    model: Model | None


class Books:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf, self.front = shelf, lru_cache(_OPEN)(self._front)
        self._learnt: dict[int, _Learnt] = {}
        self._learning = Lock()

    def all(self) -> list[dict[str, Any]]:
        query = """SELECT id, name, stream,
            (SELECT count(*) FROM phrases p WHERE book = b.id AND p.deleted IS NULL) AS phrases
            FROM books b WHERE deleted IS NULL"""
        return [dict(row) for row in self.shelf.rows(query)]

    def describe(self, book: int) -> dict[str, Any]:
        """Its phrases, their takes, and what teaching found."""
        about, (numbers, model) = self.shelf.get("books", book), self._learn(book)
        review = model.description["review"] if model else {}
        sources = [example["source"] for example in model.description["examples"]] if model else []
        odd = {numbers[sources.index(one["source"])][0] for one in review.get("odd_ones", ())}
        phrases: dict[int, dict[str, Any]] = {
            row["id"]: dict(row) | {"takes": []}
            for row in self.shelf.rows(
                """SELECT id, text,
                (SELECT max(s.id) FROM sounds s WHERE phrase = p.id AND s.deleted IS NULL) AS sound
                FROM phrases p WHERE book = ? AND deleted IS NULL""",
                book,
            )
        }
        for take in self.shelf.rows(f"SELECT t.id, phrase, length(media) {_TAKES}", book):
            listed = {"id": take["id"], "media": bool(take[2]), "odd": take["id"] in odd}
            phrases.get(take["phrase"], {"takes": []})["takes"].append(listed)
        return {
            **{key: about[key] for key in ("id", "name", "stream")},
            "phrases": list(phrases.values()),
            "too_alike": review.get("too_alike", []),
            "expected_accuracy": review.get("expected_accuracy"),
        }

    def model(self, book: int) -> Model:
        name, model = self.shelf.get("books", book)["name"], self._learn(book).model
        if not model:
            raise UsageError(f"{name}: has no takes yet; teach it a phrase first")
        return model

    def create(self, name: str, use: str) -> int:
        lesson = Lesson(front_for(use), ())
        with self.shelf.change():
            return self._add_book(name, lesson)

    def upload(self, path: Path, name: str) -> int:
        """A taught model's file as a new book. Its takes have no pictures to review."""
        lesson = lesson_in(path)
        if lesson.label != "text":
            raise ModelError(f"{path}: tells speakers apart, not phrases; upload a model of words")
        _check_room(len(lesson.labels) - 1, MAX_PHRASES, "phrases in a book")
        _check_room(len(lesson.takes) - 1, MAX_EXAMPLES, "takes in a book")
        with self.shelf.change():
            book = self._add_book(name, lesson)
            phrases = {
                t: self.shelf.add("phrases", book=book, text=_text(t)) for t in lesson.labels
            }
            for take in lesson.takes:
                self._add_take(phrases[take.label], take, None)
        return book

    def rename(self, book: int, name: str) -> None:
        self.shelf.get("books", book)
        self.shelf.set("books", book, name=_text(name))

    def add_phrase(self, book: int, text: str) -> int:
        """Or find it, if the book has it in any letter case."""
        with self.shelf.change():
            return self._phrase(book, text)

    def reword(self, phrase: int, text: str) -> None:
        with self.shelf.change():
            if self._find(self.shelf.get("phrases", phrase)["book"], text) not in (None, phrase):
                raise UsageError(f"the book already has {_text(text)!r}; choose other words")
            self.shelf.set("phrases", phrase, text=_text(text))

    def add_take(self, book: int, phrase: int | str, take: Take, media: bytes) -> int:
        """To a phrase by its number or its text. It replaces a take of the very same content."""
        with self.shelf.change():
            phrase = self._phrase(book, phrase) if isinstance(phrase, str) else phrase
            if self.shelf.get("phrases", phrase)["book"] != book:
                raise MissingError(f"book {book} has no phrase {phrase}; list its phrases again")
            held = self.shelf.rows(f"SELECT t.id, json_extract(about, '$.key') {_TAKES}", book)
            _check_room(len(held), MAX_EXAMPLES, "takes in a book")
            for number in (number for number, key in held if key == take.key):
                self.shelf.delete("takes", number)
            return self._add_take(phrase, take, media)

    def set_sound(self, phrase: int, wav: bytes) -> int:
        with self.shelf.change():
            self.shelf.get("phrases", phrase)
            return self._only_sound(self.shelf.add("sounds", phrase=phrase, media=wav))

    def restore(self, table: Table, number: int) -> None:
        """Undo a deletion. A phrase that was typed again meanwhile gets its takes back."""
        with self.shelf.change():
            self.shelf.set(table, number, deleted=None)
            row = self.shelf.get(table, number)
            if table == "sounds":
                self._only_sound(number)
            if table == "phrases":
                twins = "SELECT id FROM phrases WHERE book = ? AND text = ? AND deleted IS NULL"
                *_, latest = (own for (own,) in self.shelf.rows(twins, row["book"], row["text"]))
                for part in ("takes", "sounds") if latest != number else ():
                    self.shelf.rows(
                        f"UPDATE {part} SET phrase = ? WHERE phrase = ?", latest, number
                    )
                self.shelf.rows("DELETE FROM phrases WHERE id = ? AND id != ?", number, latest)
                _check_room(len(self.phrases(row["book"])) - 1, MAX_PHRASES, "phrases in a book")
            if table in ("phrases", "takes"):
                phrase = row if table == "phrases" else self.shelf.get("phrases", row["phrase"])
                held = self.shelf.rows(f"SELECT t.id {_TAKES}", phrase["book"])
                _check_room(len(held) - 1, MAX_EXAMPLES, "takes in a book")
            _check_room(len(self.all()) - 1, MAX_BOOKS, "books")

    def _only_sound(self, number: int) -> int:
        self.shelf.rows(
            """UPDATE sounds SET deleted = ? WHERE id != ? AND deleted IS NULL
            AND phrase = (SELECT phrase FROM sounds WHERE id = ?)""",
            *(time.time(), number, number),
        )
        return number

    def _add_book(self, name: str, lesson: Lesson) -> int:
        _check_room(len(self.all()), MAX_BOOKS, "books")
        about = {"name": _text(name), "stream": lesson.stream, "averaged": lesson.averaged}
        book = self.shelf.add("books", **about)
        for stream, about, graph in (vars(each).values() for each in lesson.front.packed.values()):
            self.shelf.add(
                "encoders", book=book, stream=stream, about=json.dumps(about), graph=graph
            )
        return book

    def _add_take(self, phrase: int, take: Take, media: bytes | None) -> int:
        about, frames = json.dumps(take.about | {"label": ""}), take.values.astype("<f2").tobytes()
        return self.shelf.add("takes", phrase=phrase, about=about, frames=frames, media=media)

    def _phrase(self, book: int, text: str) -> int:
        self.shelf.get("books", book)
        if found := self._find(book, text):
            return found
        _check_room(len(self.phrases(book)), MAX_PHRASES, "phrases in a book")
        return self.shelf.add("phrases", book=book, text=_text(text))

    def phrases(self, book: int) -> dict[str, int]:
        query = "SELECT text, id FROM phrases WHERE book = ? AND deleted IS NULL"
        return {row["text"]: row["id"] for row in self.shelf.rows(query, book)}

    def _find(self, book: int, text: str) -> int | None:
        held, text = self.phrases(book), _text(text)
        return held.get(text) or {k.casefold(): v for k, v in held.items()}.get(text.casefold())

    def _front(self, book: int) -> Front[Packed]:
        rows = self.shelf.rows("SELECT stream, about, graph FROM encoders WHERE book = ?", book)
        with self._interpreting(book):
            packed = {use: Packed(use, json.loads(about), graph) for use, about, graph in rows}
            return Front({s: packed[s] for s in USES[self.shelf.get("books", book)["stream"]]})

    @contextmanager
    def _interpreting(self, book: int) -> Iterator[None]:
        """Damage that SQLite cannot see spoils one book, and leaves the others in use."""
        try:
            with modelfile.interpreting(self.shelf.path, but=MemoryError):
                yield
        except MemoryError as error:
            raise StorageError("ran out of memory; close other programs, and try again") from error
        except ModelError as error:
            raise StorageError(
                f"{self.shelf.get('books', book)['name']}: is damaged in {self.shelf.path}; "
                "delete the book, and upload or teach it again"
            ) from error

    def _learn(self, book: int) -> _Learnt:
        """The model is made again only when the takes or their phrases have changed."""
        wanted = tuple(map(tuple, self.shelf.rows(f"SELECT t.id, text {_TAKES}", book)))
        if (learnt := self._learnt.get(book)) and learnt.takes == wanted:
            return learnt
        with self._learning:
            rows = self.shelf.rows(f"SELECT t.id, text, about, frames {_TAKES}", book)
            rows.sort(key=lambda row: row["text"])
            wanted = tuple((row["id"], row["text"]) for row in rows)
            if not ((learnt := self._learnt.pop(book, None)) and learnt.takes == wanted):
                with self._interpreting(book):
                    learnt = _Learnt(wanted, self._model(book, rows) if rows else None)
            self._learnt = dict([*self._learnt.items(), (book, learnt)][-_OPEN:])
            return learnt

    def _model(self, book: int, rows: list[Any]) -> Model:
        front, takes = self.front(book), []
        for number, text, stored, frames in rows:
            about = json.loads(stored)
            values = np.frombuffer(frames, "<f2").reshape(about["frames"], -1)
            take = Take.of(about, values, front.packed)
            takes.append(replace(take, label=text, source=take.source or f"take-{number}"))
        averaged = bool(self.shelf.get("books", book)["averaged"])
        return model_of(Lesson(front, arranged(takes), averaged=averaged))


def _text(typed: str) -> str:
    text = spelt("".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in typed))
    if not 0 < len(text) <= MAX_LETTERS:
        raise UsageError(f"a name or phrase has {len(text)} letters; type from 1 to {MAX_LETTERS}")
    return text


def _check_room(held: int, most: int, what: str) -> None:
    if held >= most:
        raise UsageError(f"there can be at most {most:,} {what}; delete some first")
