"""Running the page: on loopback, and if asked for, over HTTPS for paired devices too."""

import asyncio
import os
import socket
import webbrowser
from collections.abc import Callable
from contextlib import ExitStack
from threading import Thread

import platformdirs
import uvicorn

from lipwise.errors import LipwiseError, UsageError
from lipwise.kernels.dtw import warm_up
from lipwise.results import Serving
from lipwise.web.app import application
from lipwise.web.books import Books
from lipwise.web.guard import Guard
from lipwise.web.live import MAX_MESSAGE_BYTES
from lipwise.web.pairing import Pairing
from lipwise.web.shelf import Shelf


def serve(
    port: int = 8765,
    *,
    browser: bool = True,
    share: bool = False,
    ready: Callable[[Serving], None] = lambda serving: None,
) -> None:
    """Serve the live page until interrupted. `ready` is told where, once it can be reached.

    `share` also serves other machines, on the next port, if they have the token.
    """
    if not 0 <= port <= 65_535 - share:
        raise UsageError(f"port is {port}; choose one from 1 to {65_535 - share}, or 0 for any")
    folder = platformdirs.user_data_path("lipwise", appauthor=False)
    with ExitStack() as stack:
        local = stack.enter_context(_listening("127.0.0.1", port))
        shared = stack.enter_context(_listening("", port and port + 1)) if share else None
        books = Books(Shelf(folder))
        pairing = Pairing(folder, shared.getsockname()[1]) if shared else None
        app = application(books, pairing)
        servers = {_server(Guard(app)): local}
        if shared and pairing:
            servers[_server(Guard(app, pairing), str(pairing.certificate))] = shared
        url = f"http://127.0.0.1:{local.getsockname()[1]}/"
        ready(Serving(url, folder, pairing.links if pairing else ()))
        Thread(target=warm_up, daemon=True).start()
        if browser:
            Thread(target=webbrowser.open, args=[url], daemon=True).start()
        asyncio.run(_run(servers))


def _listening(address: str, port: int) -> socket.socket:
    try:
        listening = socket.create_server((address, port))
    except OSError as error:
        raise LipwiseError(
            f"port {port} cannot be used ({os.strerror(error.errno or 0)}); if lipwise is running "
            "already, open its page, or else choose another --port"
        ) from error
    # Connections inherit it. asyncio sets it only on its own sockets, and without it the body of
    # each answer waits 40 ms for its head to be acknowledged.
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listening


def _server(guard: Guard, certificate: str | None = None) -> uvicorn.Server:
    config = uvicorn.Config(
        guard,
        ssl_certfile=certificate,
        lifespan="off",
        log_config=None,
        log_level="error",
        proxy_headers=False,
        server_header=False,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,  # JPEGs do not shrink
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)


async def _run(servers: dict[uvicorn.Server, socket.socket]) -> None:
    """Each hands an interrupt on to the one before it, once it has stopped."""
    await asyncio.gather(*(server.serve([listening]) for server, listening in servers.items()))
