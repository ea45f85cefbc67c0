"""A real `lipwise serve` with a data folder of its own, and a page's end of its WebSocket."""

import io
import json
import os
import struct
import subprocess
import sys

import httpx
from PIL import Image
from websockets.sync.client import connect


class Server:
    def __init__(self, home, *options, port=0, **environment):
        command = [sys.executable, "-m", "lipwise", "serve", "--no-browser", "--json", *options]
        self.log = home / "serve.log"
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*command, "--port", str(port)],
                env=os.environ | {"XDG_DATA_HOME": str(home), "HOME": str(home)} | environment,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        self.about = json.loads(self.process.stdout.readline())
        self.url = self.about["url"]
        self.port = httpx.URL(self.url).port
        self.http = httpx.Client(base_url=f"{self.url}api", timeout=60, trust_env=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        assert not self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
        self.http.close()

    def __call__(self, method, path, **options):
        """A request that must succeed, and its JSON if it has any."""
        response = self.http.request(method, path, **options)
        assert response.is_success, response.text
        is_json = response.content and response.headers["content-type"] == "application/json"
        return response.json() if is_json else response.content

    def book(self, takes=(), name="Ward", use="lips"):
        """A new book, taught with (text, path) pairs."""
        book = self("POST", "books", json={"name": name, "use": use})["id"]
        for text, path in takes:
            self("POST", f"books/{book}/takes", data={"text": text}, files=attached(path))
        return book

    def live(self, book, **options):
        return connect(f"ws://127.0.0.1:{self.port}/api/books/{book}/live", proxy=None, **options)


def attached(path, field="file"):
    return {field: (path.name, path.read_bytes())}


def jpeg(picture):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=85)
    return file.getvalue()


def message(time, content, rate=0):
    return struct.pack("<dI", time, rate) + content


class Camera:
    """Sends pictures at 25 a second by its own clock, as fast as they are taken in."""

    def __init__(self, socket):
        self.socket, self.sent, self.views = socket, 0, []
        assert json.loads(socket.recv(30)) == {"event": "ready"}

    def do(self, command, **details):
        self.socket.send(json.dumps({"do": command, **details}))

    def show(self, pictures):
        """The events up to the last picture but two, apart from the views."""
        events = []
        for picture in pictures:
            self.socket.send(message(self.sent / 25, jpeg(picture)))
            self.sent += 1
            while self.sent - (self.views[-1]["pictures"] if self.views else 0) > 2:
                event = json.loads(self.socket.recv(30))
                (self.views if event["event"] == "view" else events).append(event)
        return events
