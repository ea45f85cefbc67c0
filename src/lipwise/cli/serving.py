"""The command that opens the live page."""

from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Annotated

from typer import Option

import lipwise
from lipwise.cli.options import (
    Json,
)
from lipwise.cli.output import say, say_json
from lipwise.results import Serving


def serve(
    port: Annotated[int, Option(metavar="N", help="0 takes any free one.")] = 8765,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    share: Annotated[
        bool, Option("--share", help="Also serve paired tablets, over HTTPS on the next port.")
    ] = False,
    json: Json = False,
) -> None:
    """Open the live page: teach phrases at the webcam, mouth them, and hear them spoken."""
    lipwise.serve(port, browser=browser, share=share, ready=partial(_ready, as_json=json))


def _ready(found: Serving, *, as_json: bool) -> None:
    if as_json:
        say_json(asdict(found))
        return
    say(f"lipwise is at {found.url}; press Ctrl+C here to stop it.")
    say(f"The phrase books are kept in {found.folder}")
    if found.pairing:
        import segno

        say("To pair a tablet on this network, scan this code or the one on the page, under Books.")
        with suppress(UnicodeError):
            segno.make_qr(found.pairing[0]).terminal(compact=True)
        for link in found.pairing:
            say(link)
