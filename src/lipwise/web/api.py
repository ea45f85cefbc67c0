"""The HTTP interface. The page uses it just as another program would."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path as FilePath
from threading import Semaphore
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Body, Depends, Form, Path, Request, Response, UploadFile

from lipwise.errors import LipwiseError, MissingError, UsageError
from lipwise.jobs.reading.model import Model
from lipwise.storage import scratch, writing
from lipwise.streams.lips import LipOptions
from lipwise.web.books import Books
from lipwise.web.shelf import Table
from lipwise.web.takes import file_take, phrase_sound

router = APIRouter(prefix="/api")
UPLOADS = ("/read", "/takes", "/sound", "/uploads")  # the ends of the paths that take files

_MEDIA_TYPES = {"takes": "video/mp4", "sounds": "audio/wav"}
_DECODING = Semaphore(2)  # files worked on at once; more would starve the live streams


async def _books(request: Request) -> Books:
    return request.app.state.books


Shelved = Annotated[Books, Depends(_books)]
Number = Annotated[int, Path(ge=1, lt=2**63)]
Text = Annotated[str, Body(embed=True)]
Flag = Annotated[bool, Form()]
Face = Annotated[int, Form()]
Json = dict[str, Any]


@contextmanager
def _saved(upload: UploadFile) -> Iterator[FilePath]:
    """The file, alone in a private folder and under our own name. Errors give it the user's."""
    with scratch() as folder:
        path = folder / "upload"
        try:
            with writing(path), path.open("wb") as file:
                shutil.copyfileobj(upload.file, file)
            yield path
        except LipwiseError as error:
            raise type(error)(str(error).replace(str(path), _name(upload))) from error


def _name(upload: UploadFile) -> str:
    return (upload.filename or "").replace("\\", "/").rpartition("/")[2][-200:] or "The file"


@router.post("/read")
def read(
    books: Shelved,
    file: UploadFile,
    book: Annotated[int | None, Form(ge=1, lt=2**63)] = None,
    model: UploadFile | None = None,
    closed: Flag = False,
    cropped: Flag = False,
    face: Face = 1,
) -> Json:
    if (book is None) == (model is None):
        raise UsageError("give either book, the number of a phrase book, or model, a .lipwise file")
    with _DECODING, ExitStack() as files:
        reader = Model(files.enter_context(_saved(model))) if model else books.model(book or 0)
        path = files.enter_context(_saved(file))
        reading = asdict(reader.read(path, closed=closed, face=face, cropped=cropped))
    return {key: value for key, value in reading.items() if key != "error"} | {"path": _name(file)}


@router.get("/books")
def all_books(books: Shelved) -> list[Json]:
    return books.all()


@router.post("/books", status_code=201)
def create(books: Shelved, name: Text, use: Text = "lips") -> Json:
    return books.describe(books.create(name, use))


@router.post("/books/uploads", status_code=201)
def upload(books: Shelved, file: UploadFile) -> Json:
    name = _name(file).removesuffix(".lipwise").strip() or _name(file)
    with _DECODING, _saved(file) as path:
        return books.describe(books.upload(path, name))


@router.get("/books/{book}")
def describe(books: Shelved, book: Number) -> Json:
    return books.describe(book)


@router.patch("/books/{book}", status_code=204)
def rename(books: Shelved, book: Number, name: Text) -> None:
    books.rename(book, name)


@router.get("/books/{book}/file")
def download(books: Shelved, book: Number) -> Response:
    with scratch() as folder:
        books.model(book).save(path := folder / "book.lipwise")
        content = path.read_bytes()
    name = books.shelf.get("books", book)["name"][:60].translate(dict.fromkeys(b"/\\", " "))
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}.lipwise"
    return Response(content, 200, {"Content-Disposition": disposition}, "application/octet-stream")


@router.post("/books/{book}/phrases", status_code=201)
def add_phrase(books: Shelved, book: Number, text: Text) -> Json:
    return {"id": books.add_phrase(book, text)}


@router.post("/books/{book}/takes", status_code=201)
def teach(
    books: Shelved,
    book: Number,
    file: UploadFile,
    text: Annotated[str, Form()],
    cropped: Flag = False,
    face: Face = 1,
) -> Json:
    with _DECODING, _saved(file) as path:
        take, media = file_take(books.front(book), path, _name(file), LipOptions(face, cropped))
    return {"id": books.add_take(book, text, take, media)}


@router.patch("/phrases/{phrase}", status_code=204)
def reword(books: Shelved, phrase: Number, text: Text) -> None:
    books.reword(phrase, text)


@router.put("/phrases/{phrase}/sound")
def set_sound(books: Shelved, phrase: Number, file: UploadFile) -> Json:
    with _DECODING, _saved(file) as path:
        return {"id": books.set_sound(phrase, phrase_sound(path))}


@router.get("/deleted")
def deleted(books: Shelved) -> list[Json]:
    return books.shelf.deleted()


@router.delete("/deleted", status_code=204)
def erase(books: Shelved) -> None:
    books.shelf.erase(before=time.time() + 1)


@router.get("/{table}/{number}/media")
def media(books: Shelved, table: Literal["takes", "sounds"], number: Number) -> Response:
    if not (content := books.shelf.get(table, number)["media"]):
        raise MissingError(f"take {number} came in a model file, which holds no pictures or sound")
    return Response(content, media_type=_MEDIA_TYPES[table])


@router.delete("/{table}/{number}", status_code=204)
def delete(books: Shelved, table: Table, number: Number) -> None:
    books.shelf.delete(table, number)


@router.post("/{table}/{number}/restore", status_code=204)
def restore(books: Shelved, table: Table, number: Number) -> None:
    books.restore(table, number)
