"""The routes by which the computer shows its pairing code, and a tablet pairs."""

from contextlib import suppress
from io import BytesIO
from typing import Any

import segno
from fastapi import APIRouter, Request, Response, WebSocketDisconnect

from lipwise.errors import MissingError
from lipwise.web.pairing import COOKIE, Pairing

router = APIRouter(prefix="/api/pairing")

_YEAR = 365 * 86_400


def _pairing(request: Request) -> Pairing:
    if not request.app.state.pairing:
        raise MissingError("nothing is shared; start lipwise serve --share")
    return request.app.state.pairing


@router.get("")
def links(request: Request) -> dict[str, Any]:
    """Only the computer itself shows them."""
    pairing, shared = request.app.state.pairing, request.scope["shared"]
    return {"tablet": shared, "links": pairing.links if pairing and not shared else ()}


@router.get("/code.svg")
def code(request: Request) -> Response:
    if request.scope["shared"]:
        raise MissingError("only the computer shows the code; open Books there")
    drawing = BytesIO()
    segno.make_qr(_pairing(request).links[0]).save(drawing, "svg", light="white", omitsize=True)
    return Response(drawing.getvalue(), media_type="image/svg+xml")


@router.post("", status_code=204)
def pair(request: Request, response: Response) -> None:
    """The guard has seen the token. From now on the browser sends it, and no script can read it."""
    if request.scope["shared"]:
        token = _pairing(request).token
        response.set_cookie(COOKIE, token, _YEAR, secure=True, httponly=True, samesite="strict")


@router.delete("", status_code=204)
async def unpair(request: Request) -> None:
    _pairing(request).renew()
    streams = request.app.state.streams
    for socket in [socket for socket in streams if socket.scope["shared"]]:
        streams.discard(socket)
        with suppress(WebSocketDisconnect, RuntimeError):
            await socket.close()
