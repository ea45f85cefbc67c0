"""The WebSocket that carries a page's camera and microphone to a `Session`."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Path, WebSocket, WebSocketDisconnect

from lipwise.errors import LipwiseError
from lipwise.web.session import Session

MAX_STREAMS = 8
MAX_MESSAGE_BYTES = 4 << 20

router = APIRouter()


@router.websocket("/api/books/{book}/live")
async def live(socket: WebSocket, book: Annotated[int, Path(ge=1, lt=2**63)]) -> None:
    """The next message is taken only when the last is dealt with, so none piles up here."""
    state, run = socket.app.state, asyncio.get_running_loop().run_in_executor
    await socket.accept()
    state.streams.add(socket)
    worker = ThreadPoolExecutor(1)
    try:
        if len(state.streams) > MAX_STREAMS:
            raise LipwiseError(f"{MAX_STREAMS} cameras are in use already; close another page")
        session = await run(worker, Session, state.books, book)
        await socket.send_json({"event": "ready"})
        while (message := await socket.receive())["type"] == "websocket.receive":
            content = message.get("text") or message.get("bytes") or b""
            for event in await run(worker, session.handle, content):
                await socket.send_json(event)
    except LipwiseError as error:
        with suppress(WebSocketDisconnect, RuntimeError):
            await socket.send_json({"event": "refused", "error": str(error)})
            await socket.close()
    except WebSocketDisconnect:
        pass
    except RuntimeError:
        if socket in state.streams:  # else it was closed for its tablet being unpaired
            raise
    finally:
        state.streams.discard(socket)
        worker.shutdown(wait=False)
