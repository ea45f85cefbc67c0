"""The routes and the page as one application, with one form for every error."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from lipwise.errors import LipwiseError, MissingError, StorageError, UsageError
from lipwise.web import api, live, tablets
from lipwise.web.books import Books
from lipwise.web.pairing import Pairing

_STATUS = {UsageError: 400, MissingError: 404, StorageError: 507}  # and 422 for a file's faults


def application(books: Books, pairing: Pairing | None) -> FastAPI:
    app = FastAPI(
        openapi_url=None,  # its pages would load scripts from elsewhere
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.books, app.state.pairing, app.state.streams = books, pairing, set()
    for kind in (LipwiseError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _explain)
    for module in (tablets, api, live):
        app.include_router(module.router)
    # Some Windows registries call scripts plain text, which browsers will not run.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app


async def _explain(request: Request, error: Exception) -> JSONResponse:
    status, message = _STATUS.get(type(error), 422), str(error)  # type: ignore[arg-type]
    if isinstance(error, RequestValidationError):
        faults = (f"{each['loc'][-1]}: {each['msg'].lower()}" for each in error.errors())
        status, message = 400, "; ".join(faults)
    elif isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)
