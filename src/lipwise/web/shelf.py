"""The one SQLite file that holds every phrase book. A change is on disk whole, or not at all."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import RLock
from typing import Any, Literal

from lipwise.errors import MissingError, StorageError
from lipwise.storage import writing

FORMAT = 1
KEPT_DAYS = 30  # for which what was deleted can be brought back

Table = Literal["books", "phrases", "takes", "sounds"]

_OWNERS: dict[Table, tuple[Table, str]] = {
    "phrases": ("books", "book"),
    "takes": ("phrases", "phrase"),
    "sounds": ("phrases", "phrase"),
}
_TABLES: tuple[Table, ...] = ("books", *_OWNERS)
_TEXTS = frozenset({"name", "stream", "text"})  # SQLite lets any column hold anything
# Numbers are never used twice, so a stale page cannot act on the wrong thing. Large values come
# last in a row, where a query that does not want them never reads them.
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS books (
    id INTEGER PRIMARY KEY AUTOINCREMENT, deleted REAL,
    name TEXT NOT NULL, stream TEXT NOT NULL, averaged INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS encoders (
    book INTEGER NOT NULL REFERENCES books ON DELETE CASCADE,
    stream TEXT NOT NULL, about TEXT NOT NULL, graph BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS phrases (
    id INTEGER PRIMARY KEY AUTOINCREMENT, deleted REAL,
    book INTEGER NOT NULL REFERENCES books ON DELETE CASCADE, text TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS takes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, deleted REAL,
    phrase INTEGER NOT NULL REFERENCES phrases ON DELETE CASCADE,
    about TEXT NOT NULL, frames BLOB NOT NULL, media BLOB);
CREATE TABLE IF NOT EXISTS sounds (
    id INTEGER PRIMARY KEY AUTOINCREMENT, deleted REAL,
    phrase INTEGER NOT NULL REFERENCES phrases ON DELETE CASCADE, media BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS phrases_of_book ON phrases (book);
CREATE INDEX IF NOT EXISTS takes_of_phrase ON takes (phrase);
CREATE INDEX IF NOT EXISTS sounds_of_phrase ON sounds (phrase);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_DELETED = """
SELECT 'books' AS kind, id, name AS text, NULL AS book, deleted FROM books WHERE deleted
UNION ALL SELECT 'phrases', p.id, text, name, p.deleted FROM phrases p
    JOIN books b ON b.id = book WHERE p.deleted AND b.deleted IS NULL
""" + "".join(
    f"""UNION ALL SELECT '{table}', t.id, text, name, t.deleted FROM {table} t
    JOIN phrases p ON p.id = phrase JOIN books b ON b.id = book
    WHERE t.deleted AND p.deleted IS NULL AND b.deleted IS NULL
    """
    for table in ("takes", "sounds")
)


class Shelf:
    """Threads may share it, and so may processes share its file."""

    def __init__(self, folder: Path) -> None:
        self.path, self._lock = folder / "books.sqlite", RLock()
        with writing(self.path):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(0o600)
        with self._reporting():
            self._db = sqlite3.connect(self.path, 10, isolation_level=None, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            self._db.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA;"
            )
            (found,) = self._db.execute("PRAGMA user_version").fetchone()
            if found > FORMAT:
                raise StorageError(f"{self.path}: is from a newer lipwise; upgrade lipwise")
            if not found:
                self._db.executescript(_SCHEMA)
        self.erase(before=time.time() - KEPT_DAYS * 86_400)

    @property
    def changes(self) -> int:
        """Grows with each change that this process makes."""
        return self._db.total_changes

    @contextmanager
    def change(self) -> Iterator[None]:
        """Whatever is done inside is one change."""
        with self._reporting(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._reporting():
            found = self._db.execute(query, values).fetchall()
            for column in _TEXTS.intersection(found[0].keys() if found else ()):
                if not all(isinstance(row[column], str) for row in found):
                    raise sqlite3.DatabaseError(f"a {column} is not text")
            return found

    def get(self, table: Table, number: int) -> sqlite3.Row:
        """Raises `MissingError` if it, or what holds it, is deleted."""
        found = self.rows(f"SELECT * FROM {table} WHERE id = ? AND deleted IS NULL", number)
        if not found:
            raise MissingError(f"there is no {table[:-1]} {number}; it may have been deleted")
        if table in _OWNERS:
            owners, column = _OWNERS[table]
            self.get(owners, found[0][column])
        return found[0]

    def add(self, table: Table | Literal["encoders"], **values: Any) -> int:
        marks = ", ".join("?" * len(values))
        query = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({marks}) RETURNING rowid"
        return self.rows(query, *values.values())[0][0]

    def set(self, table: Table, number: int, **values: Any) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        self.rows(f"UPDATE {table} SET {columns} WHERE id = ?", *values.values(), number)

    def delete(self, table: Table, number: int) -> None:
        self.get(table, number)
        self.set(table, number, deleted=time.time())

    def deleted(self) -> list[dict[str, Any]]:
        """What can be brought back, the latest first."""
        return [dict(row) for row in self.rows(f"{_DELETED} ORDER BY 5 DESC")]

    def erase(self, before: float) -> None:
        """Overwrite for good what was deleted before this time."""
        with self.change():
            for table in _TABLES:
                self.rows(f"DELETE FROM {table} WHERE deleted < ?", before)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # of a damaged schema
            raise StorageError(
                f"{self.path}: cannot be used ({error}); free some space or, if it is damaged, "
                "move it away and upload the books again"
            ) from error
