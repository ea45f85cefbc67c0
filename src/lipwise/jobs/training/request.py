"""What `train` was asked for, and the steps that all its tasks share."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from lipwise import __version__, modelfile, presets
from lipwise.corpora import Data, Record, records
from lipwise.errors import DataError, ModelError, UsageError
from lipwise.jobs.choices import Place, check_model_target, default_use
from lipwise.jobs.cluster import prepare_on
from lipwise.jobs.reading.model import Model
from lipwise.jobs.training.prepare import Kind, prepare
from lipwise.modelfile import ModelFile
from lipwise.presets import Design
from lipwise.recognizers.examples import Example
from lipwise.results import OnProgress, ignore, notify
from lipwise.storage import check_writable
from lipwise.streams.lips import LipOptions
from lipwise.streams.reel import Reel

if TYPE_CHECKING:
    from lipwise.training.run import Run
    from lipwise.training.stored import Stored
    from lipwise.training.team import Team

_SAFE_SHARE = 0.985  # of `minutes` that is planned; the rest allows for a busy machine
_PREPARATION_SHARE = 0.6  # of `minutes`, at most, once start-up and export are paid for
_FIXED_SECONDS = 15  # for loading PyTorch and exporting
_FEW_STEPS = 100  # a network that time stops sooner has hardly learnt


@dataclass(frozen=True)
class Request:
    """The fields are `train`'s arguments."""

    started: float  # on the clock of `time.monotonic`
    data: Data
    val: Data | None
    out: Path
    options: LipOptions
    arch: Place | Design | None
    settings: Mapping[str, object]
    progress: OnProgress
    init: Place | None
    teacher: Place | None
    noise: Data | None
    minutes: float | None
    epochs: int | None
    seed: int
    strip: bool
    licence: str | None
    curves: Place | None
    cluster: str | None
    workers: int | None

    def __post_init__(self) -> None:
        check_budget(self.minutes, self.epochs, self.seed, self.workers)
        # A wrong setting is refused before PyTorch takes seconds to load.
        self._named(presets.DEFAULT).changed(self.settings)

    @property
    def deadline(self) -> float:
        return self.started + self._seconds * _SAFE_SHARE

    @property
    def _seconds(self) -> float:
        return 60 * self.minutes if self.minutes else math.inf

    def design(self, default: str, base: "Stored | None") -> Design:
        from lipwise.nets.network import Network, check

        named = self._named(default)
        design = (_inherited(base, self.arch, named) if base else named).changed(self.settings)
        check(design.architecture)
        if base:
            base.hand_down(Network(design.architecture, 2), [])
        return design

    def use(self, wanted: list[Record]) -> str:
        """The stream, unless a base model settles it."""
        use = self._named(presets.DEFAULT).changed(self.settings).architecture.use
        return use if use != "lips" or "use" in self.settings else default_use(wanted)

    def check_targets(self, streams: tuple[str, ...]) -> None:
        if self.noise and "voice" not in streams:
            raise UsageError(
                "noise is for the voice; add --use voice or --use both, or leave it out"
            )
        check_model_target(self.out, self.init, self.teacher)
        if self.curves:
            check_writable(path := Path(self.curves))
            if path.is_file():
                with path.open("rb") as file:
                    if file.read(11) not in (b"", b"epoch,step,"):
                        raise UsageError(f"{path}: exists and holds no curves; choose another name")

    def noises(self) -> list[Reel]:
        found = records(self.noise or [])
        return [Reel.open(self.options, ("voice",), each.path, 1, Event()) for each in found]

    def report(self, team: "Team | None") -> OnProgress:
        return self.progress if not team or team.leads else ignore

    def prepared(
        self,
        sides: tuple[list[Record], list[Record]],
        streams: tuple[str, ...],
        kind: Kind,
        team: "Team | None",
    ) -> tuple[list[Example], list[Example]]:
        """The training and validation records as examples."""
        report, every, seconds = self.report(team), [*sides[0], *sides[1]], self._seconds
        until = self.started + _PREPARATION_SHARE * max(seconds - _FIXED_SECONDS, seconds / 2)

        def quiet(progress: Any) -> None:
            return None if progress.notice else report(progress)

        if self.cluster and (not team or team.local_rank == 0):
            prepare_on(self.cluster, every, streams, self.options, report, until)
        elif team and team.local_size > 1 and not self.cluster:
            paths = list(dict.fromkeys(record.path for record in every))
            own = [Record(path) for path in paths[team.local_rank :: team.local_size]]
            prepare(own, [], streams, kind, self.options, math.inf, quiet)
        if team and team.size > 1:
            team.gathered(None)
            until = math.inf  # every process must have the same examples
        return prepare(*sides, streams, kind, self.options, until, report)

    def run(
        self,
        design: Design,
        stored: "tuple[Stored | None, Stored | None]",
        noises: list[Reel],
        team: "Team",
    ) -> "Run":
        """`stored` are the base and the teacher."""
        from lipwise.training.run import Run

        return Run(
            *(design, self.out, self.seed, self.epochs, self.deadline, *stored, noises),
            *(team, self.workers, Path(self.curves) if self.curves else None),
        )

    def deliver(self, content: ModelFile, team: "Team | None") -> Model:
        """Write the model, which in a team only the leader has."""
        leads = not team or team.leads
        if leads:
            content.description.update(licence=self.licence, made_by=f"lipwise {__version__}")
            check_learnt(content.description, self.out, self.progress)
            modelfile.save(replace(content, weights={}) if self.strip else content, self.out)
        if team:
            from lipwise.training.run import checkpoints

            for checkpoint in checkpoints(self.out) if leads else ():
                checkpoint.unlink(missing_ok=True)
            content = team.agreed(replace(content, weights={}))
        return Model(self.out) if leads else Model(None, content)

    def _named(self, default: str) -> Design:
        return self.arch if isinstance(self.arch, Design) else presets.design(self.arch or default)


def check_budget(
    minutes: float | None, epochs: int | None, seed: int = 1, workers: int | None = None
) -> None:
    for name, value in (("minutes", minutes), ("epochs", epochs)):
        if value is not None and not value > 0:
            raise UsageError(f"{name} is {value:g}; give a number above 0")
    for name, value, most in (("seed", seed, 2**32 - 1), ("workers", workers or 0, 256)):
        if not 0 <= value <= most:
            raise UsageError(f"{name} is {value}; give a number from 0 to {most}")


def _inherited(base: "Stored", arch: Place | Design | None, named: Design) -> Design:
    """Naming the base's preset again does not undo its settings. A file gives them all."""
    if not arch:
        return base.design
    if named.name.split()[0] != base.design.name.split()[0]:
        raise UsageError(
            f"{base.path}: is a {base.design.name} network, not {named.name}; leave out --arch"
        )
    changes = None if isinstance(arch, Design) else presets.changes_in(arch)
    return named if changes is None else base.design.changed(changes)


def tell_unused(design: Design, report: OnProgress) -> None:
    """Of settings that were changed to no effect. `compare` shares them among unlike networks."""
    from lipwise.nets.network import unread

    if design.changes and (idle := sorted(unread(design.architecture) & set(design.changes))):
        notify(report, f"No part of this network uses {' or '.join(idle)}, so that is ignored.")


def check_learnt(description: dict[str, Any], out: Path, report: OnProgress) -> None:
    """A run that was starved of time says so, and does not take the place of a better model."""
    training = description["training"]
    if "steps" not in training or training["steps"] >= min(_FEW_STEPS, training["steps_planned"]):
        return
    cause = f"time ran out after only {training['steps']} training steps"
    with suppress(ModelError), modelfile.interpreting(out):
        both = (modelfile.load(out).description, description)
        old, new = (each["validation"]["accuracy"][each["precision"]] for each in both)
        if new < old:
            raise DataError(f"{out}: kept as it was, since {cause}; raise --minutes")
    notify(report, f"Warning: {cause}, so the model is weak; raise --minutes")
