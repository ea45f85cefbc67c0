"""Who may ask what. Every request and WebSocket passes here first."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lipwise.web.api import UPLOADS
from lipwise.web.pairing import COOKIE, Pairing, own_names

MAX_UPLOAD_BYTES = 2 << 30
MAX_JSON_BYTES = 16 << 10

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src 'self' blob:; object-src 'none'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """With `pairing`, it guards the port that other machines reach, and asks for the token."""

    def __init__(self, app: ASGIApp, pairing: Pairing | None = None) -> None:
        self._app, self._pairing = app, pairing

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        request = HTTPConnection(scope)
        scope["shared"] = self._pairing is not None
        limit = MAX_UPLOAD_BYTES if scope["path"].endswith(UPLOADS) else MAX_JSON_BYTES
        refusal = self._refusal(request, limit)
        if not refusal:
            await RequestBodyLimitMiddleware(self._app, limit)(scope, receive, sending)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await JSONResponse({"error": refusal[1]}, refusal[0])(scope, receive, sending)

    def _refusal(self, request: HTTPConnection, limit: int) -> tuple[int, str] | None:
        headers, scope = request.headers, request.scope
        host = headers.get("host", "").lower()
        # Another name that leads here is a site that has pointed its own name at this machine.
        ours = _LOOPBACK | ({scope["server"][0], *own_names()} if self._pairing else set())
        if _name(host) not in ours:
            return 403, "the Host is not this machine; use the address that lipwise serve printed"
        origin = f"{'https' if self._pairing else 'http'}://{host}"
        if headers.get("origin", origin).lower() != origin:
            return 403, "the request comes from another site, and is refused"
        # The page itself holds nothing private, and is needed in order to pair.
        private = scope["type"] == "websocket" or "api" in scope["path"].split("/")
        if self._pairing and private:
            bearer = headers.get("authorization", "").removeprefix("Bearer ")
            if not self._pairing.accepts(bearer or request.cookies.get(COOKIE, "")):
                return 401, "this device is not paired; scan the code that the computer shows"
        if int(headers.get("content-length", 0)) > limit:
            size = f"{limit >> 30} GB" if limit >> 30 else f"{limit >> 10} KB"
            return 413, f"the request is over {size}; send less at a time"
        return None


def _name(host: str) -> str | None:
    try:
        return None if set(host) & set("@/?#\\") else urlsplit(f"//{host}").hostname
    except ValueError:
        return None
