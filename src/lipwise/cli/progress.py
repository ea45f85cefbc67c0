"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import sys
import time
from contextlib import ExitStack
from typing import Self

from lipwise.cli.output import notice
from lipwise.results import Progress

_LOG_EVERY = 15.0  # seconds


class Display(ExitStack):
    """A context manager that is also the library's `progress` callback."""

    def __enter__(self) -> Self:
        self._stage = ""
        self._stage_started = self._logged = time.monotonic()
        self._bar = None
        if sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            columns = (
                progress.TextColumn("{task.description}", markup=False),
                progress.BarColumn(),
                progress.TextColumn("{task.fields[status]}", markup=False),
            )
            bar = progress.Progress(*columns, console=Console(stderr=True), transient=True)
            self._bar, self._task = self.enter_context(bar), bar.add_task("", total=1, status="")
        return self

    def __call__(self, update: Progress) -> None:
        if update.notice:
            notice(update)
            return
        now, fresh = time.monotonic(), update.stage != self._stage
        if fresh:
            self._stage, self._stage_started = update.stage, now
        left = update.seconds_left
        if left is None and update.done and not fresh:
            left = (now - self._stage_started) * (1 - update.done) / update.done
        remaining = "" if left is None else "{}:{:02d} left".format(*divmod(round(left), 60))
        status = ", ".join(filter(None, (f"{update.done:.0%}", remaining, update.note)))
        if self._bar:
            self._bar.update(
                self._task, description=update.stage, completed=update.done, status=status
            )
        elif now - self._logged > _LOG_EVERY or (fresh and update.seconds_left):
            self._logged = now
            print(f"{update.stage}: {status}", file=sys.stderr, flush=True)
