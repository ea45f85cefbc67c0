"""The HTTP interface, the WebSocket, and who is let in."""

import random
import socket
import sqlite3
import ssl
import threading
import wave
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from io import BytesIO
from pathlib import Path

import httpx
import numpy as np
import pytest
from clips import WORDS, pictures
from serving import Camera, Server, attached, message
from voices import say, spaced, write
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import lipwise
from lipwise.demo import Take, film
from lipwise.web.books import Books
from lipwise.web.shelf import Shelf


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("home"), "--share") as running:
        yield running


@pytest.fixture(scope="module")
def takes(talker):
    return [(word, talker / "train" / word / f"{k}.mp4") for word in WORDS for k in range(2)]


@pytest.fixture(scope="module")
def mouthed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mouthed")

    def pictures_of(words):
        film(words, folder / "a.mp4", Take(pause=1.3))
        return pictures(folder / "a.mp4")

    return pictures_of


def phrases(server, book):
    return {phrase["text"]: phrase for phrase in server("GET", f"books/{book}")["phrases"]}


def read(server, clip, book):
    return server("POST", "read", data={"book": book}, files=attached(clip))


def test_teach_list_and_read(server, takes, clip):
    book = server.book(takes)
    assert {"id": book, "name": "Ward", "stream": "lips", "phrases": 4} in server("GET", "books")
    assert [len(phrase["takes"]) for phrase in phrases(server, book).values()] == [2] * 4
    expected = lipwise.teach([lipwise.corpora.Record(path, text) for text, path in takes]).read(
        clip
    )
    reading = read(server, clip, book)
    assert (reading["path"], reading["text"], reading["score"]) == (
        "0.mp4",
        "water",
        expected.score,
    )


def test_any_model_file_reads(server, model, clip):
    files = attached(clip) | attached(model.path, "model")
    assert server("POST", "read", data={"closed": True}, files=files)["text"] == "water"


def test_a_book_goes_out_and_comes_back_whole(server, takes, clip, tmp_path):
    name = '../..\\"; a\r\nb שלום'
    book = server.book(takes, name)
    response = server.http.get(f"books/{book}/file")
    assert not set(response.headers["content-disposition"]) & set('/\\"\r\n')
    (file := tmp_path / "Home.lipwise").write_bytes(response.content)
    assert lipwise.load(file).read(clip).score == read(server, clip, book)["score"]
    again = server("POST", "books/uploads", files=attached(file))
    assert (again["name"], server("GET", f"books/{again['id']}/file")) == ("Home", response.content)
    assert {path.name for path in Path(server.about["folder"]).iterdir()} == {
        *("books.sqlite", "token", "certificate.pem")
    }


def test_alike_phrases_and_odd_takes_are_flagged(server, takes, talker):
    more = [("waiter", talker / "train" / "water" / f"{k}.mp4") for k in (2, 3)]
    book = server.book([*takes, *more, ("help me", talker / "train" / "no" / "4.mp4")])
    assert ["waiter", "water"] in server("GET", f"books/{book}")["too_alike"]
    assert [take["odd"] for take in phrases(server, book)["help me"]["takes"]] == [
        False,
        False,
        True,
    ]


def test_deleting_undoing_and_erasing(server, takes, clip):
    book = server.book(takes, "To be erased 4711")
    before = server("GET", f"books/{book}")
    water = phrases(server, book)["water"]
    for kind, number in (("takes", water["takes"][0]["id"]), ("phrases", water["id"])):
        server("DELETE", f"{kind}/{number}")
        assert server("GET", f"books/{book}") != before
        assert [server("GET", "deleted")[0][key] for key in ("kind", "id")] == [kind, number]
        server("POST", f"{kind}/{number}/restore")
        assert server("GET", f"books/{book}") == before

    server("DELETE", f"phrases/{water['id']}")
    assert read(server, clip, book)["text"] is None
    server("POST", f"books/{book}/phrases", json={"text": " water "})
    server("POST", f"phrases/{water['id']}/restore")
    assert phrases(server, book)["water"]["takes"] == water["takes"]

    server("DELETE", f"books/{book}")
    assert server.http.get(f"takes/{water['takes'][0]['id']}/media").status_code == 404
    stored = Path(server.about["folder"]) / "books.sqlite"
    assert b"To be erased 4711" in stored.read_bytes()
    server("DELETE", "deleted")
    assert b"To be erased 4711" not in stored.read_bytes()
    assert server.http.post(f"books/{book}/restore").status_code == 404


def test_undoing_keeps_to_the_limits(tmp_path, monkeypatch):
    monkeypatch.setattr("lipwise.web.books.MAX_BOOKS", 1)
    monkeypatch.setattr("lipwise.web.books.MAX_PHRASES", 1)
    books = Books(Shelf(tmp_path))
    books.shelf.delete("books", books.create("first", "lips"))
    books.shelf.delete("phrases", books.add_phrase(books.create("second", "lips"), "yes"))
    books.add_phrase(2, "no")
    for table in ("books", "phrases"):
        with pytest.raises(lipwise.LipwiseError, match=f"at most 1 {table}"):
            books.restore(table, 1)
    assert len(books.shelf.deleted()) == 2


def test_a_replaced_recording_can_be_brought_back(server, tmp_path):
    book = server.book()
    phrase = server("POST", f"books/{book}/phrases", json={"text": "water"})["id"]
    file = write(tmp_path / "a.flac", spaced([say("water")], gap=2)[0], codec="flac")
    first, second = (server("PUT", f"phrases/{phrase}/sound", files=attached(file)) for _ in "ab")
    assert phrases(server, book)["water"]["sound"] == second["id"]
    server("POST", f"sounds/{first['id']}/restore")
    assert phrases(server, book)["water"]["sound"] == first["id"]
    with wave.open(BytesIO(server("GET", f"sounds/{first['id']}/media"))) as sound:
        assert 0.6 < sound.getnframes() / sound.getframerate() < 1.1


def test_mistakes_are_explained(server, takes, clip, model):
    book, empty, junk = server.book(takes[:4]), server.book(), {"file": ("a b.mp4", b"junk")}
    no = phrases(server, book)["no"]["id"]
    for method, path, options, status, cause in [
        ("POST", "read", {"data": {"book": book}, "files": junk}, 422, "a b.mp4: is cut off"),
        ("POST", "read", {"data": {"book": empty}, "files": attached(clip)}, 400, "no takes yet"),
        ("POST", "read", {"files": attached(clip)}, 400, "either book"),
        ("POST", "read", {"data": {"book": book}}, 400, "file: field required"),
        ("POST", "books/uploads", {"files": junk}, 422, "a b.mp4: is damaged"),
        ("POST", "books/uploads", {"files": attached(model.path)}, 422, "trained, not taught"),
        ("POST", "books", {"json": {"name": "\0 \n"}}, 400, "type from 1 to 500"),
        ("POST", "books", {"json": {"name": "a", "use": "hands"}}, 400, "lips, voice, both"),
        ("POST", "books", {"json": {"name": "a" * 20_000}}, 413, "over 16 KB"),
        ("PATCH", f"phrases/{no}", {"json": {"text": "HELP ME"}}, 400, "already has"),
        ("PUT", f"phrases/{no}/sound", {"files": attached(clip)}, 422, "has no sound"),
        ("GET", "books/999999", {}, 404, "no book 999999"),
        ("GET", f"books/{'9' * 30}", {}, 400, "less than"),
    ]:
        response = server.http.request(method, path, **options)
        assert (response.status_code, cause in response.json()["error"]) == (status, True), cause


def test_too_large_a_body_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), 10) as raw:
        raw.sendall(
            b"POST /api/read HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % 3e9
        )
        assert raw.recv(100).startswith(b"HTTP/1.1 413")
    chunks = iter([b'{"name": "', b"a" * 20_000, b'"}'])
    assert server.http.post("books", content=chunks).status_code == 413


def test_takes_corrections_and_hands_free(server, mouthed):
    book = server.book()
    with server.live(book) as socket:
        camera, ids = Camera(socket), {}
        for text in ("water", "help me", "not water", "later"):
            ids[text] = server("POST", f"books/{book}/phrases", json={"text": text})["id"]
        camera.do("take", phrase=ids["later"])
        (event,) = camera.show(mouthed([])[:1] * 160)
        assert "nothing was said" in event["error"]
        for text in ("water", "help me"):
            camera.do("take", phrase=ids[text])
            assert [event["event"] for event in camera.show(mouthed(text))] == ["took"]

        camera.do("listen")
        known, unknown = camera.show(mouthed(["water", "see you soon"]))
        assert (known["text"], known["phrases"]) == ("water", [ids["water"]])
        assert (known["others"], unknown["text"], unknown["phrases"]) == (
            [ids["help me"]],
            None,
            [],
        )
        for text in ("not water", "later"):  # the second tap moves the take
            camera.do("correct", start=unknown["start"], phrase=ids[text])
        *_, last = camera.show(mouthed("see you soon"))
        assert last["text"] == "later"
    assert [len(phrase["takes"]) for phrase in phrases(server, book).values()] == [1, 1, 0, 1]


def test_four_streams_do_not_mix(server, takes, mouthed):
    book, orders = server.book(takes), [np.roll(WORDS, k).tolist() for k in range(4)]

    def said(scene):
        with server.live(book) as socket:
            camera = Camera(socket)
            camera.do("listen")
            return [event["text"] for event in camera.show(scene)]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(said, [mouthed(order) for order in orders])) == orders


def test_bad_messages_spoil_nothing(server, takes, mouthed):
    with server.live(server.book(takes[:6])) as socket:
        camera = Camera(socket)
        bad = [b"", "{", '{"do": "fly"}', message(np.nan, b"a"), message(0, b"abcd", 1)]
        for each in bad:
            socket.send(each)
        camera.do("correct", start=1, phrase=1)
        camera.do("listen")
        *errors, heard = camera.show(mouthed("water"))
        assert ([event["event"] for event in errors], heard["text"]) == (["error"] * 6, "water")
        with pytest.raises(ConnectionClosed, match="1009|no close frame"):  # noqa: PT012, RUF043
            socket.send(bytes(5 << 20))
            while socket.recv(10):
                pass


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.invalid"},
        {"Host": "localhost.example.invalid"},
        {"Host": "example.invalid@localhost"},
        {"Origin": "http://example.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_sites_are_refused(headers, server):
    before = server("GET", "books")
    assert server.http.post("books", json={"name": "a"}, headers=headers).status_code == 403
    assert server.http.get("books", headers=headers).status_code == 403
    assert server("GET", "books") == before
    if "Origin" in headers:
        with pytest.raises(InvalidStatus, match="403"):
            server.live(1, origin=headers["Origin"])


def test_a_tablet_needs_the_token(server):
    book, link = server.book(), httpx.URL(server.about["pairing"][0])
    token, url = link.fragment.removeprefix("token="), f"https://127.0.0.1:{link.port}"
    trust = ssl.create_default_context(cafile=Path(server.about["folder"]) / "certificate.pem")
    live = f"wss://127.0.0.1:{link.port}/api/books/{book}/live"
    with httpx.Client(base_url=url, verify=trust, trust_env=False) as tablet:
        assert "<title>lipwise" in tablet.get("/").text
        for wrong in ("", "Bearer ", f"Bearer {token[:-1]}"):
            response = tablet.get("/api/books", headers={"Authorization": wrong.strip()})
            assert response.status_code == 401
        with pytest.raises(InvalidStatus):
            connect(live, ssl=trust, proxy=None)
        bearer = {"Authorization": f"Bearer {token}"}
        assert "HttpOnly" in tablet.post("/api/pairing", headers=bearer).headers["set-cookie"]
        assert tablet.get("/api/books").json() == server("GET", "books")
        assert server("GET", "pairing/code.svg").count(b"<svg") == 1
        assert tablet.get("/api/pairing/code.svg").status_code == 404
        with connect(live, ssl=trust, proxy=None, additional_headers=bearer) as socket:
            Camera(socket)
            server("DELETE", "pairing")
            with pytest.raises(ConnectionClosed):
                socket.recv(10)
        assert tablet.get("/api/books").status_code == 401


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="needs Linux")
def test_by_default_only_loopback_and_private_files(cli, tmp_path):
    with Server(tmp_path) as server:
        rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        bound = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f"{server.port:04X}")]
        assert bound == [f"0100007F:{server.port:04X}"]
        folder = Path(server.about["folder"])
        assert [path.stat().st_mode & 0o77 for path in (folder, *folder.iterdir())] == [0, 0]
        assert "running already" in cli("serve", "--no-browser", "--port", server.port).err


def test_a_kill_at_any_moment_loses_nothing_that_was_confirmed(takes, tmp_path):
    confirmed, rng = [], random.Random(0)
    for turn in range(4):
        with Server(tmp_path) as server, suppress(httpx.TransportError):
            book = server.book(takes[:2]) if turn == 0 else 1
            held = phrases(server, book)
            assert set(confirmed) <= set(held)
            assert sum(len(phrase["takes"]) for phrase in held.values()) == 2
            threading.Timer(rng.uniform(0.3, 0.6), server.process.kill).start()
            while text := f"phrase {len(confirmed)}":  # each moves one take to a new phrase
                server("POST", "books/1/takes", data={"text": text}, files=attached(takes[0][1]))
                confirmed.append(text)
    assert confirmed


@pytest.mark.parametrize("fault", ["damaged", "newer"])
def test_books_that_cannot_be_opened_are_left_alone(fault, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (file := tmp_path / "lipwise" / "books.sqlite").parent.mkdir()
    if fault == "damaged":
        file.write_bytes(b"not a database" * 100)
    else:
        with closing(sqlite3.connect(file)) as database:
            database.execute("PRAGMA user_version = 99")
    before, done = file.read_bytes(), cli("serve", "--no-browser", "--port", 0, timeout=30)
    assert (done.code, fault in done.err, file.read_bytes()) == (1, True, before)
