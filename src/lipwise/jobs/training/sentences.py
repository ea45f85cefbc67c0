"""Training a sentence model: settling what to train, and which of the results to keep."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from lipwise import presets
from lipwise.corpora import Record, records, require_transcripts, split_of
from lipwise.errors import DataError, UsageError
from lipwise.jobs.choices import Place, has_pytorch, require_pytorch
from lipwise.jobs.reading.model import Model
from lipwise.jobs.reading.wording import Wording
from lipwise.jobs.training.acoustics import WEIGHTS, Learnt, finished, learn
from lipwise.jobs.training.prepare import SENTENCES
from lipwise.jobs.training.request import Request, tell_unused
from lipwise.jobs.training.syllabus import Syllabus
from lipwise.presets.settings import named
from lipwise.results import notify
from lipwise.streams.senses import USES

_FOR_NOISE = 0.05  # of the word error rate


def train_sentences(
    request: Request,
    acoustic: str | None,
    units: str | None,
    lexicon: Place | None,
    lm: Place | None,
    grammar: Place | None,
) -> Model:
    kind = _kind(request, acoustic)
    wording = Wording.read(units, lexicon, lm, grammar)
    sides = _transcribed(request)
    use = request.use(sides[0])
    if kind != "hmm":
        from lipwise.training import team as teams
        from lipwise.training.stored import Stored

        base = Stored.load(Path(request.init)) if request.init else None
        design = request.design(presets.SENTENCES[use], base)
        design = design if base else design.changed({"use": use})
        use = design.architecture.use
        if design.architecture.boundary:
            raise UsageError("sentences have no word boundaries to give; set boundary=false")
    request.check_targets(USES[use])
    noises = request.noises()
    with teams.joined() if kind != "hmm" else nullcontext() as team:
        report = request.report(team)
        if team:
            tell_unused(design, report)
        prepared = request.prepared(sides, USES[use], SENTENCES, team)
        # Every process of a team must reach the same states, so none stops for the time.
        deadline = math.inf if team and team.size > 1 else request.deadline
        syllabus = Syllabus(*prepared, bool(sides[1]), wording, request.seed, deadline, report)
        run = request.run(design, (base, None), noises, team) if team else None
        insisted = bool(acoustic or request.arch or request.init)
        models = learn(syllabus, kind, use, run, deadline, report, optional=not insisted)
        if insisted:
            models = [each for each in models if each.acoustic.description["acoustic"] == kind]
        chosen = min(reversed(models), key=lambda each: each.trial.rate + _handicap(each))
        if chosen.acoustic.description["acoustic"] != kind and len(models) > 1:
            notify(report, "Kept the HMM-GMM, which read the held-out sentences better.")
        return request.deliver(finished(chosen, syllabus, request.deadline, report), team)


def _handicap(learnt: Learnt) -> float:
    """Mixtures never heard noise. Held-out speech seldom has any, yet it is what `both` is for."""
    about = learnt.acoustic.description
    return _FOR_NOISE * ((about["acoustic"], about["stream"]) == ("hmm", "both"))


def _kind(request: Request, acoustic: str | None) -> str:
    """The hybrid reads best, where there is PyTorch to train it."""
    if request.teacher:
        raise UsageError("--teacher is for words; leave it out")
    options = ("arch", "init", "noise", "epochs", "curves", "workers")
    for_networks = [name for name in options if getattr(request, name)]
    for_networks += ["set"] * bool(request.settings.keys() - {"use"})
    if not (acoustic or for_networks or has_pytorch()):
        notify(request.progress, "Training an HMM-GMM. With PyTorch, a hybrid would read better.")
        return "hmm"
    kind = named("acoustic model", acoustic or "hybrid", {name: name for name in WEIGHTS})
    if kind == "hmm" and for_networks:
        raise UsageError(f"--{for_networks[0]} is for networks; leave it out, or --acoustic hmm")
    if kind != "hmm":
        require_pytorch()
    return kind


def _transcribed(request: Request) -> tuple[list[Record], list[Record]]:
    found = records(request.data, sentences=True)
    held: Sequence[Record] = [record for record in found if record.split == "val"]
    if request.val:
        held = require_transcripts(split_of(records(request.val, sentences=True), "val"))
    if not (wanted := split_of(found, "train")):
        raise DataError(f"{request.data}: has no train split; list its sentences in a manifest")
    return require_transcripts(wanted), list(held)
