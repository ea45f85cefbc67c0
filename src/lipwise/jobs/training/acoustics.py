"""Fitting acoustic models to a syllabus. An HMM-GMM comes first: its alignments teach a hybrid."""

import time
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from lipwise.jobs.reading.wording import mention_unsayable
from lipwise.jobs.training.syllabus import Syllabus
from lipwise.modelfile import ModelFile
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

WEIGHTS = {"hmm": 14.0, "hybrid": 5.0, "ctc": 1.0}  # of the language, before tuning
_COMPONENTS, _FOR_ALIGNING = 12, 4  # of each state, at most
_BLEND = 0.35  # the share of the mixtures' scores that a hybrid that listens may add to its own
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
    if use != "lips" and alone.trial.rate < 2 * gaussian.trial.rate + _CLEAR:  # it has learnt
        own = alone.acoustic
        heard = {k: array for k, array in gaussian.acoustic.arrays.items() if k.startswith("voice")}
        content = replace(
            own, description=own.description | {"blend": _BLEND}, arrays=own.arrays | heard
        )
        models.append(judged(content, kind, trainer.topology, syllabus))
    return models


def hidden_markov(
    syllabus: Syllabus, kind: str, use: str, deadline: float, report: OnProgress
) -> tuple[Trainer, Learnt]:
    """The stream that reads best guides the others: as a rule the voice, if there is one."""
    now = time.monotonic()
    components = _COMPONENTS if kind == "hmm" or use != "lips" else _FOR_ALIGNING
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
    weight = WEIGHTS[kind] + content.description.get("blend", 0) * WEIGHTS["hmm"] / 2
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
