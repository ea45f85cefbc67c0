"""Timing a list of designs on this machine and, given data, training each several times."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import combinations
from os import PathLike
from pathlib import Path
from statistics import fmean, mode

from lipwise import presets
from lipwise.corpora import Data, Record, records, require_labels, split_of
from lipwise.errors import UsageError
from lipwise.jobs.choices import default_use, require_pytorch
from lipwise.jobs.reading.model import Model
from lipwise.jobs.training.request import check_budget
from lipwise.jobs.training.train import train
from lipwise.metrics.accuracy import accuracy_over
from lipwise.presets import Design
from lipwise.presets.ablations import LISTS
from lipwise.presets.settings import named
from lipwise.results import Comparison, OnProgress, Progress, ignore
from lipwise.storage import check_writable
from lipwise.tables import write_table

MOST_SEEDS = 100


def compare(
    archs: str | PathLike[str] | Iterable[str | PathLike[str]],
    data: Data | None = None,
    *,
    out: str | PathLike[str] = "lipwise-compare",
    settings: Mapping[str, object] | None = None,
    val: Data | None = None,
    test: Data | None = None,
    seeds: int = 3,
    minutes: float | None = None,
    epochs: int | None = None,
    face: int = 1,
    cropped: bool = False,
    cluster: str | None = None,
    progress: OnProgress = ignore,
) -> list[Comparison]:
    """Compare presets, TOML files or named lists, and write a table and a plot to `out`.

    `settings` change them all, except in what follows a preset's name. Accuracy is that of the
    best known word, on `test`, else on the corpus's own test split, else in validation. `minutes`
    and `epochs` are for each run. Models stay in `out`, and the same call uses the finished ones.
    """
    out = Path(out).absolute()
    check_budget(minutes, epochs)
    if not 1 <= seeds <= MOST_SEEDS:
        raise UsageError(f"seeds is {seeds}; give a number from 1 to {MOST_SEEDS}")
    if not data and (val or test or minutes or epochs):
        raise UsageError("without DATA nothing is trained; name the data to train on")
    designs = _designs([archs] if isinstance(archs, str | PathLike) else archs, settings or {})
    require_pytorch()
    from lipwise.nets.network import check
    from lipwise.reports.comparison import write_comparison
    from lipwise.training.timing import timed

    for design in designs:
        try:
            check(design.architecture)
        except UsageError as error:
            raise UsageError(f"{design.name}: {error}") from error
    check_writable(out / "comparison.csv")
    found, held, tested = (records(each or [], words=True) for each in (data, val, test))
    if test:
        tested = require_labels(split_of(tested, "test"))
    tested = tested or [record for record in found if record.split == "test"]
    if found and default_use(found) == "voice" and "use" not in (settings or {}):
        designs = [replace(each.changed({"use": "voice"}), name=each.name) for each in designs]
    heard = [each.architecture for each in designs if each.architecture.use == "voice"]
    if len({(spec.stem, spec.trunk) for spec in heard}) > 1:
        blind = {replace(each.changed({"stem": "", "trunk": ""}), name="") for each in designs}
        if len(blind) < len(designs):
            raise UsageError("some designs differ only in how they see lips; compare them on video")
    run = partial(train, val=held, minutes=minutes, epochs=epochs, cluster=cluster, strip=True)
    about = (minutes, epochs, face, cropped, _stamps(found), _stamps(held))

    rows = []
    for index, design in enumerate(designs):
        progress(Progress("Timing", index / len(designs), note=design.name))
        size, times = timed(design.architecture)
        row = Comparison(design.name, *size, **{f"{k}_ms": ms for k, ms in times.items()})  # type: ignore[arg-type]
        models, scores = [], []
        for seed in range(1, seeds + 1) if found else ():
            path = _path(out, design, seed, about)
            own = partial(_relay, progress, f"{design.name}, seed {seed}")
            if not path.exists():
                run(found, path, arch=design, seed=seed, face=face, cropped=cropped, progress=own)
            model = Model(path)
            scores.append(_score(model, tested, face, cropped))
            models.append((model.description["precision"], path.stat().st_size / 1e6))
        if models:
            mean, low, high = accuracy_over(scores)
            precision = mode(precision for precision, _ in models)
            megabytes = fmean(size for own_precision, size in models if own_precision == precision)
            row = replace(row, accuracy=mean, low=low, high=high, runs=len(scores))
            row = replace(row, precision=precision, megabytes=megabytes)
        rows.append(row)
        write_table(out / "comparison.csv", list(map(asdict, rows)))
    write_comparison(out / "comparison.png", rows)
    return rows


def _designs(archs: Iterable[str | PathLike[str]], shared: Mapping[str, object]) -> list[Design]:
    names: list[str | PathLike[str]] = []
    for arch in archs:
        is_list = re.fullmatch(r"table\W?[\d.]*", str(arch).strip(), re.I)
        names += named("list", str(arch), LISTS) if is_list else [arch]
    if not names:
        raise UsageError("there is nothing to compare; name presets or a list, such as table-6.2")
    alone = {presets.design(name): name for name in names}
    designs = {own: _shared(name, shared) for own, name in alone.items()}
    for (a, first), (b, second) in combinations(designs.items(), 2):
        if replace(a, name=b.name) != b and replace(first, name=second.name) == second:
            raise UsageError(
                f"the settings make {a.name} and {b.name} the same; leave out what they differ in"
            )
    counts = Counter(each.name for each in designs.values())
    return [
        each if counts[each.name] == 1 else replace(each, name=str(alone[own]))
        for own, each in designs.items()
    ]


def _shared(arch: str | PathLike[str], shared: Mapping[str, object]) -> Design:
    """What follows a preset's name outranks the shared settings, or a row's name would be false."""
    own = presets.changes_in(arch) or {}
    base = presets.design(str(arch).split()[0] if own else arch)
    name = replace(base.changed(shared), name=base.name).changed(own).name
    return replace(base.changed({**shared, **own}), name=name)


def _stamps(found: list[Record]) -> bytes:
    """Changes when the data does."""
    digest = hashlib.sha256()
    for record in found:
        digest.update(repr(record).encode())
        with suppress(OSError):
            status = record.path.stat()
            digest.update(repr((status.st_size, status.st_mtime_ns)).encode())
    return digest.digest()


def _path(out: Path, design: Design, seed: int, about: object) -> Path:
    digest = hashlib.sha256(repr((design, about)).encode()).hexdigest()[:8]
    slug = re.sub(r"[^\w=,-]+", "_", design.name)[:60]
    return out / "models" / f"{slug}-{digest}-seed{seed}.lipwise"


def _relay(report: OnProgress, run: str, update: Progress) -> None:
    report(replace(update, stage=f"{run}: {update.stage.lower()}"))


def _score(model: Model, tested: list[Record], face: int, cropped: bool) -> tuple[int, int]:
    """How many were right, and of how many."""
    if tested:
        result = model.evaluate(tested, closed=True, face=face, cropped=cropped).accuracy
        return result.right, result.total
    validation = model.description["validation"]
    share = validation["accuracy"][model.description["precision"]]
    return round(share * validation["examples"]), validation["examples"]
