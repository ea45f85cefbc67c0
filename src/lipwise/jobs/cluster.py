"""Work on a Dask cluster, whose workers must see the recordings at the same paths."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from lipwise.corpora import Record
from lipwise.errors import LipwiseError, MediaError
from lipwise.jobs.recordings import ahead
from lipwise.results import OnProgress, followed, notify
from lipwise.storage import replacing
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import SENSES
from lipwise.streams.signal import packed

_CONNECTING = 10  # seconds


def prepare_on(
    address: str,
    found: Sequence[Record],
    streams: tuple[str, ...],
    options: LipOptions,
    report: OnProgress,
    until: float = math.inf,
) -> None:
    """Fill the cache. Workers keep nothing, and what they cannot do is left to this machine."""
    paths = list(dict.fromkeys(record.path for record in found if not record.fault))
    failed = 0

    def missing() -> Iterator[tuple[Path, str, Path]]:
        for path, _ in followed(paths, paths, "Preparing on the cluster", report):
            for stream in streams if time.monotonic() < until else ():
                with suppress(MediaError):
                    if not (entry := SENSES[stream].entry(path, options)).exists():
                        yield entry, stream, path

    with _connected(address) as (client, threads):
        executor = client.get_executor(pure=False)

        def submit(job: tuple[Path, str, Path]) -> tuple[Path, Future[bytes | None]]:
            return job[0], executor.submit(_rows, *job[1:], options)

        for entry, future in ahead(submit, missing(), threads):
            left = None if until == math.inf else max(until - time.monotonic(), 0)
            with blaming(address):
                try:
                    rows = future.result(left)
                except TimeoutError:
                    continue
            failed += not rows
            if rows:
                with replacing(entry, durable=False) as file:
                    file.write(rows)
    if failed:
        notify(report, f"The cluster could not read {failed} recordings; trying them here")


@contextmanager
def sharing(
    address: str, job: Callable[..., Any], shared: object
) -> Iterator[tuple[Callable[..., Future[Any]], int]]:
    """What submits `job(shared, ...)`, sending `shared` to each worker once; and their threads."""
    with _connected(address) as (client, threads):
        with blaming(address):
            (sent,) = client.scatter([shared], broadcast=True, hash=False)
        yield partial(client.get_executor(pure=False).submit, job, sent), threads


@contextmanager
def blaming(address: str) -> Iterator[None]:
    """Report whatever goes wrong as the fault of a worker."""
    try:
        yield
    except Exception as error:
        raise LipwiseError(
            f"{address}: a worker failed ({error!r}); install this lipwise on every worker"
        ) from error


def _rows(stream: str, path: Path, options: LipOptions) -> bytes | None:
    sense = SENSES[stream]
    try:
        return b"".join(packed(sense.form, sense.rows(path, options)))
    except MediaError:
        return None


@contextmanager
def _connected(address: str) -> Iterator[tuple[Any, int]]:
    if not find_spec("distributed"):
        raise LipwiseError(
            'a cluster needs Dask; in the lipwise folder, run: pip install ".[dask]"'
        )
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECTING, set_as_default=False)
    except (OSError, ValueError) as error:
        raise LipwiseError(
            f"{address}: no Dask scheduler answers there; check the address"
        ) from error
    with client:
        if not (threads := sum(client.nthreads().values())):
            raise LipwiseError(f"{address}: the cluster has no workers; start some")
        yield client, threads
