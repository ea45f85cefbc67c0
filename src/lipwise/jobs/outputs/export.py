"""Readings as subtitles, annotation files or a manifest."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from os import PathLike
from pathlib import Path

from lipwise.annotations import FORMATS, Format, ctm
from lipwise.annotations.layout import tiers_of
from lipwise.annotations.ledger import Ledger, write_listed
from lipwise.annotations.tiers import Document, Link, unused
from lipwise.corpora import Record
from lipwise.errors import UsageError
from lipwise.media.container import duration
from lipwise.results import Reading
from lipwise.storage import check_writable, replacing
from lipwise.tables import marked

Spoken = dict[Path, list[tuple[str | None, Reading]]]  # each recording's speakers and readings


def render(readings: Iterable[Reading], format: str, *, records: Sequence[Record] = ()) -> str:
    """The text of one file, less the readings that failed. Only ctm and csv hold many recordings.

    `records` are those that were read, in the same order. They give the speakers.
    """
    form, spoken = _format(format), _spoken(readings, records)
    _check_room(form, len(spoken))
    return _text(form, spoken, None)


def export(
    readings: Iterable[Reading],
    format: str,
    out: str | PathLike[str],
    *,
    records: Sequence[Record] = (),
) -> list[Path]:
    """Write `out` if it has the format's suffix, or else a file in it for each recording.

    `records` are as for `render`, and the files that they came from are never replaced.
    """
    form, spoken = _format(format), _spoken(readings, records)
    plan, files = Plan(form, out, records, spoken), {}
    for target, paths in plan.targets.items():
        if own := {path: spoken[path] for path in paths if path in spoken}:
            files[target] = _text(form, own, target.parent).encode(errors="backslashreplace")
    write_listed({target: each for target, each in files.items() if plan.guards(target.parent)})
    for target in (target for target in files if not plan.guards(target.parent)):
        with replacing(target, named=True) as file:
            file.write(files[target])
    return list(files)


def check_export(
    records: Sequence[Record], format: str, out: str | PathLike[str] | None = None
) -> None:
    """Fail now, not after the reading, if `export` would; or `render`, where there is no `out`."""
    if out is None:
        _check_room(_format(format), len({record.path for record in records if not record.fault}))
    elif targets := Plan(_format(format), out, records, ()).targets:
        check_writable(next(iter(targets)))


class Plan:
    """Which recordings go in which file. It refuses to put one in the place of a user's work."""

    def __init__(
        self,
        form: Format,
        out: str | PathLike[str],
        records: Sequence[Record],
        read: Iterable[Path],
        *,
        folder: bool = False,  # whatever its name ends in
    ) -> None:
        out = Path(os.path.abspath(out))
        paths = list(dict.fromkeys([*(r.path for r in records if not r.fault), *read]))
        folder = folder or os.path.isdir(out)
        self._named = out.suffix.lower() == form.suffix.lower() and not folder
        self._homes = {os.path.realpath(home) for home in {path.parent for path in paths}}
        if self._named:
            _check_room(form, len(paths))
            self.targets = {out: paths}
        elif os.path.exists(out) and not os.path.isdir(out):
            raise UsageError(f"{out}: is no folder; name one, or a file that ends in {form.suffix}")
        else:
            self.targets = {out / f"{name}{form.suffix}": [p] for p, name in _names(paths).items()}
        sources = {path for record in records for path in (record.source, record.path) if path}
        inputs = {_identity(path) for path in sources if os.path.exists(path)}
        ledger = cache(Ledger)
        for target in filter(os.path.exists, self.targets):
            if _identity(target) in inputs:
                raise UsageError(f"{target}: is part of DATA and would be lost; give another --out")
            if self.guards(target.parent):
                ledger(target.parent).check(target)

    def guards(self, folder: Path) -> bool:
        """A file that the user names is theirs to replace, unless it lies among the recordings."""
        return not self._named or os.path.realpath(folder) in self._homes


def _identity(path: Path) -> tuple[int, int]:
    """The same through links, and in any letter case that the file system ignores."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _format(name: str) -> Format:
    if name.lower() not in FORMATS:
        raise UsageError(f"--format: {name!r} is unknown; choose from {', '.join(FORMATS)}")
    return FORMATS[name.lower()]


def _check_room(form: Format, recordings: int) -> None:
    if recordings > 1 and not form.several:
        raise UsageError(
            f"DATA has {recordings} recordings, and one {form.suffix} file holds one; "
            "give --out DIR to get a file for each"
        )


def _spoken(readings: Iterable[Reading], records: Sequence[Record]) -> Spoken:
    spoken: Spoken = defaultdict(list)
    for index, reading in enumerate(readings):
        path = Path(os.path.abspath(reading.path))
        known = index < len(records) and records[index].path == path
        if not reading.error:
            spoken[path].append((records[index].speaker if known else None, reading))
    return spoken


def _text(form: Format, spoken: Spoken, folder: Path | None) -> str:
    names = {path: ctm.field(name) for path, name in _names(list(spoken)).items()}
    short = {path: name.rpartition("/")[2] for path, name in names.items()}
    names = short if len(set(short.values())) == len(short) else _distinct(names)
    text = "".join(
        form.write(
            Document(
                tiers_of(rows),
                (Link(path),),
                names[path],
                0 if form.several else duration(path),
                folder,
            )
        )
        for path, rows in spoken.items()
    )
    return marked(form.header + text) if form.header else text


def _names(paths: Sequence[Path]) -> dict[Path, str]:
    """From the folder that holds them all. A suffix stays only where it tells two apart."""
    root = os.path.commonpath([path.parent for path in paths]) if paths else ""
    whole = {path: path.relative_to(root) for path in paths}
    bare = {p: name if os.path.isdir(p) else name.parent / name.stem for p, name in whole.items()}
    uses = Counter(str(name).casefold() for name in bare.values())
    return _distinct(
        {p: (whole[p] if uses[str(n).casefold()] > 1 else n).as_posix() for p, n in bare.items()}
    )


def _distinct(names: dict[Path, str]) -> dict[Path, str]:
    """Even on a file system that ignores letter case."""
    used: set[str] = set()
    return {path: unused(name, used, "~") for path, name in names.items()}
