"""Training a sentence model. An HMM-GMM comes first, since its alignments teach the hybrid."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lipwise import presets
from lipwise.corpora import Record, records, require_transcripts, split_of
from lipwise.errors import DataError, UsageError
from lipwise.jobs.choices import Place, has_pytorch, require_pytorch
from lipwise.jobs.model import Model
from lipwise.jobs.prepare import SENTENCES
from lipwise.jobs.request import Request
from lipwise.jobs.syllabus import Syllabus
from lipwise.jobs.wording import Wording, mention_unsayable
from lipwise.modelfile import ModelFile
from lipwise.presets.settings import named
from lipwise.recognizers.sentences.acoustics import ACOUSTICS, Gaussian
from lipwise.recognizers.sentences.decoder import Balance
from lipwise.recognizers.sentences.hmm import Density, Trainer
from lipwise.recognizers.sentences.observations import OBSERVERS
from lipwise.recognizers.sentences.topology import Topology
from lipwise.recognizers.sentences.tuning import Judge, Trial
from lipwise.results import OnProgress, Progress, notify
from lipwise.streams.senses import USES, bundled_encoder

if TYPE_CHECKING:
    from lipwise.training.run import Run
    from lipwise.training.sentences import Trained

_WEIGHTS = {"hmm": 14.0, "hybrid": 5.0, "ctc": 1.0}  # of the language, before tuning
_COMPONENTS, _FOR_ALIGNING = 12, 4  # of each state, at most
_BLEND = 0.35  # the share of the mixtures' scores that a hybrid for the voice may add to its own
_HMM_SHARE = {"hmm": 0.75, "hybrid": 0.3}  # of the time that is left, at most
_CLEAR = 0.1  # a word error rate under which the voice is taken to be the best guide
_INT8_TOLERANCE = 0.002  # the word error rate that int8 may add on validation data
_DECODING = 0.02  # seconds for a sentence, where there is nothing to go by
_PACKING = 3e-5  # seconds for each word of the lexicon, to write the model and open it
_JUDGING = 14  # decodings of the validation data that follow a network's training


class Learnt(NamedTuple):
    acoustic: ModelFile
    judge: Judge
    trial: Trial  # with the judge's balance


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
        prepared = request.prepared(sides, USES[use], SENTENCES, team)
        # Every process of a team must reach the same states, so none stops for the time.
        deadline = math.inf if team and team.size > 1 else request.deadline
        syllabus = Syllabus(*prepared, bool(sides[1]), wording, request.seed, deadline, report)
        run = request.run(design, (base, None), noises, team) if team else None
        insisted = bool(acoustic or request.arch or request.init)
        models = learn(syllabus, kind, use, run, deadline, report, optional=not insisted)
        if insisted:
            models = [each for each in models if each.acoustic.description["acoustic"] == kind]
        chosen = min(reversed(models), key=lambda each: each.trial.errors)
        if chosen.acoustic.description["acoustic"] != kind and len(models) > 1:
            notify(report, "Kept the HMM-GMM, which read the held-out sentences better.")
        return request.deliver(finished(chosen, syllabus, request.deadline, report), team)


def learn(
    syllabus: Syllabus,
    kind: str,
    use: str,
    run: "Run | None",
    deadline: float,
    report: OnProgress,
    optional: bool = False,
) -> list[Learnt]:
    """The model of that kind, after any made on the way. An `optional` one needs time to spare."""
    if kind == "ctc" and run:
        from lipwise.training.sentences import train_ctc

        topology = Topology.ctc(syllabus.topology.units)
        sides = [(side, syllabus.sounds(side)) for side in (syllabus.train, syllabus.val)]
        run = replace(run, deadline=run.deadline - _JUDGING * _DECODING * len(syllabus.val))
        return [neural(train_ctc(sides, topology, run, report), kind, topology, syllabus)]
    trainer, gaussian = hidden_markov(syllabus, kind, use, deadline, report)
    if not run:
        return [gaussian]
    from lipwise.training.sentences import train_hybrid

    judging = _JUDGING * gaussian.trial.seconds
    if optional and time.monotonic() + judging > deadline:
        notify(report, "Kept the HMM-GMM, with no time left for a network; raise --minutes")
        return [gaussian]
    run = replace(run, deadline=run.deadline - judging)
    trained = train_hybrid(syllabus.aligned(trainer), trainer.topology, run, report)
    models = [gaussian, alone := neural(trained, kind, trainer.topology, syllabus)]
    if use == "voice" and alone.trial.rate < 2 * gaussian.trial.rate + _CLEAR:  # it has learnt
        own = alone.acoustic
        about, arrays = own.description | {"blend": _BLEND}, own.arrays | gaussian.acoustic.arrays
        content = replace(own, description=about, arrays=arrays)
        models.append(judged(content, kind, trainer.topology, syllabus))
    return models


def hidden_markov(
    syllabus: Syllabus, kind: str, use: str, deadline: float, report: OnProgress
) -> tuple[Trainer, Learnt]:
    """The stream that reads best guides the others: as a rule the voice, if there is one."""
    now, components = (
        time.monotonic(),
        _COMPONENTS if kind == "hmm" or use == "voice" else _FOR_ALIGNING,
    )
    until, guides = now + (deadline - now) * _HMM_SHARE[kind], dict[str, tuple[Trainer, Learnt]]()
    for stream in sorted(syllabus.streams, reverse=True):
        if all(learnt.trial.rate > _CLEAR for _, learnt in guides.values()):
            trainer = _flat_started(syllabus, stream, components, until, report)
            guides[stream] = trainer, _gaussian({stream: trainer.density}, trainer, syllabus)
    syllabus.guide = min(guides, key=lambda stream: guides[stream][1].trial.rate)
    trainer, learnt = guides[syllabus.guide]
    if syllabus.guide != use:
        densities = {
            stream: trainer.density
            if stream == syllabus.guide
            else trainer.another(*_observed(syllabus, stream), components)
            for stream in USES[use]
        }
        learnt = _gaussian(densities, trainer, syllabus)
    return trainer, learnt


def _observed(syllabus: Syllabus, stream: str) -> tuple[list[np.ndarray], np.ndarray]:
    frames = syllabus.frames(stream)
    return frames, OBSERVERS[stream].first_projection(frames[0].shape[1])


def _flat_started(
    syllabus: Syllabus, stream: str, components: int, until: float, report: OnProgress
) -> Trainer:
    trainer = Trainer(
        syllabus.topology, syllabus.sounds(syllabus.train), *_observed(syllabus, stream)
    )
    contexts = syllabus.wording.pronouncer.units != "words"
    for done, usable in trainer.steps(syllabus.quiet(stream), contexts, components):
        report(Progress("Aligning", done))
        if usable and time.monotonic() > until:
            break
    return trainer


def _gaussian(densities: dict[str, Density], trainer: Trainer, syllabus: Syllabus) -> Learnt:
    lips = bundled_encoder("lips", "text") if "lips" in densities else None
    return judged(Gaussian(densities, lips).content(), "hmm", trainer.topology, syllabus)


def neural(trained: "Trained", kind: str, topology: Topology, syllabus: Syllabus) -> Learnt:
    """In int8, unless that reads worse."""
    forms = {k: judged(content, kind, topology, syllabus) for k, content in trained.forms().items()}
    harmless = forms["int8"].trial.rate - forms["float32"].trial.rate <= _INT8_TOLERANCE
    return forms["int8" if harmless else "float32"]


def judged(content: ModelFile, kind: str, topology: Topology, syllabus: Syllabus) -> Learnt:
    content.description.update(acoustic=kind)
    weight = _WEIGHTS[kind] + content.description.get("blend", 0) * _WEIGHTS["hmm"] / 2
    judge = syllabus.judge(ACOUSTICS[kind](content), topology, Balance(weight))
    return Learnt(content, judge, judge.trial(judge.system.balance))


def finished(learnt: Learnt, syllabus: Syllabus, deadline: float, report: OnProgress) -> ModelFile:
    """Tuned, and with a language model that has seen the held-out text too."""
    judge, trial = learnt.judge, learnt.trial
    balance = judge.system.balance
    if syllabus.held_out:
        entries = len(judge.system.pronouncer.lexicon.entries)
        balance, trial = judge.tuned(trial, deadline - _PACKING * entries)
    system = replace(judge.system, balance=balance, fit=judge.fit(trial, syllabus.held_out))
    system = system.speaking(syllabus.whole_language(), system.pronouncer)
    if syllabus.wording.language:
        mention_unsayable(system, report)
    content = system.content(learnt.acoustic)
    about = content.description
    about["labels"] = list(syllabus.spellings.values())
    about["training"] = about.get("training", {}) | {"examples": len(syllabus.train)}
    about["training"] |= {"aligned_by": syllabus.guide} if syllabus.guide else {}
    if syllabus.held_out:
        about["validation"] = {"examples": len(syllabus.val), "words": trial.words}
        about["validation"] |= {"wer": trial.rate, "accuracy": {about["precision"]: 1 - trial.rate}}
    return content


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
    kind = named("acoustic model", acoustic or "hybrid", {name: name for name in _WEIGHTS})
    if kind == "hmm" and for_networks:
        raise UsageError(f"--{for_networks[0]} is for networks; leave out it or --acoustic hmm")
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
