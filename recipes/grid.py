"""The bundled model `grid`: three small networks that score the states of one HMM together.

The HMM learns from the sound, which times the words of every clip; the networks see only the lips.
"""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, compose, numpy_helper
from onnx.helper import make_graph, make_model, make_node, make_tensor_value_info

from lipwise import __version__, modelfile, presets
from lipwise.corpora import records
from lipwise.jobs.reading.wording import Wording
from lipwise.jobs.training.acoustics import finished, hidden_markov, judged
from lipwise.jobs.training.prepare import SENTENCES, prepare
from lipwise.jobs.training.syllabus import Syllabus
from lipwise.modelfile import ModelFile
from lipwise.recognizers.examples import Example
from lipwise.results import OnProgress
from lipwise.streams.lips import LipOptions
from lipwise.training.run import Run, checkpoints
from lipwise.training.sentences import train_hybrid
from lipwise.training.team import Team

GRAMMAR = Path(__file__).with_name("grid.jsgf")


class Member(NamedTuple):
    arch: str
    say: int
    only: str | None = None  # the one speaker that it learns from


# The first reads the main speaker best, and the last strangers.
MEMBERS = (
    Member("sentences-lips", 1, "s1"),
    Member("sentences-faces roughness=0.5 mixup=0.2 dilations=1,2,4,1", 2),
    Member("sentences-faces", 1),
)
SUMMARY = (
    "Reads only GRID's six-word sentences, such as 'bin blue at f two now', from the lips of a "
    "face that looks at the camera. It learnt from six speakers of British English, aloud in a "
    "studio, most of all from one. On other people it gets about a quarter of the digits and last "
    "words wrong, and most of the letters. It cannot read any other word, order or language."
)
CREDIT = "Trained on GRID (Cooke, Barker, Cunningham and Shao, 2006; CC BY 4.0)."


class Trial(NamedTuple):
    """What is left out of a build, to try or to measure something."""

    without: Sequence[str] = ()  # speakers
    rows: int | None = None
    epochs: int | None = None


def build(data: Path, keep: Path | None, trial: Trial, report: OnProgress) -> ModelFile:
    train, others, val = (
        [r for r in records(data / f"sentences-{name}.csv") if r.speaker not in trial.without]
        for name in ("train", "others-train", "val")
    )
    train = [*train[: trial.rows], *others[: trial.rows]]
    val = train[:2] if trial.rows else val
    examples = prepare(train, val, ("lips",), SENTENCES, LipOptions(), math.inf, report)
    wording = Wording.read("words", None, None, GRAMMAR)
    syllabus = Syllabus(*examples, True, wording, 1, math.inf, report)
    trainer, _ = hidden_markov(syllabus, "hybrid", "lips", math.inf, report)
    aligned, members = syllabus.aligned(trainer), []
    with tempfile.TemporaryDirectory() as passing:
        for seed, (name, _, only) in enumerate(MEMBERS[: 2 if trial.rows else None]):
            if not (path := (keep or Path(passing)) / f"{seed}.lipwise").exists():
                sides = [_of(only, *side) for side in aligned]
                plan = (presets.design(name), path, seed, trial.epochs, math.inf)
                run = Run(*plan, None, None, [], Team(), 0, None)
                modelfile.save(
                    train_hybrid(sides, trainer.topology, run, report).forms()["int8"], path
                )
                for checkpoint in checkpoints(path):
                    checkpoint.unlink()
            members.append(modelfile.load(path))
    content = finished(
        judged(joined(members), "hybrid", trainer.topology, syllabus), syllabus, math.inf, report
    )
    content.description.update(
        name="grid",
        summary=SUMMARY,
        licence=f"Apache-2.0. {CREDIT}",
        made_by=f"lipwise {__version__}",
    )
    return content


def _of(
    speaker: str | None, examples: list[Example], states: list[np.ndarray]
) -> tuple[list[Example], list[np.ndarray]]:
    kept = [k for k, example in enumerate(examples) if speaker in (None, example.speaker)]
    return [examples[k] for k in kept], [states[k] for k in kept]


def joined(members: Sequence[ModelFile]) -> ModelFile:
    """One acoustic model, whose scores are a weighted mean of theirs."""
    each = [member.description for member in members]
    about = {key: value for key, value in each[-1].items() if key != "architecture"}
    about |= {key: sum(own[key] for own in each) for key in ("parameters", "macs")}
    about |= {
        "arch": " + ".join(own["arch"] for own in each),
        "reach": max(o["reach"] for o in each),
    }
    graphs = {
        name: _side_by_side([member.graphs[name] for member in members], name == "head")
        for name in ("front", "head")
    }
    says = [member.say for member in MEMBERS[: len(members)]]
    arrays = {
        "weight": np.hstack(
            [m.arrays["weight"] * say / sum(says) for m, say in zip(members, says, strict=True)]
        ),
        "bias": np.average([member.arrays["bias"] for member in members], 0, says).astype(
            np.float32
        ),
    }
    return replace(members[0], description=about, graphs=graphs, arrays=arrays)


def _side_by_side(graphs: Sequence[bytes], split: bool) -> bytes:
    """Each takes the whole input or, if `split`, its own share of the last axis."""
    models = [compose.add_prefix(onnx.load_from_string(g), f"{k}/") for k, g in enumerate(graphs)]
    inputs = [model.graph.input[0] for model in models]
    names, kind = [each.name for each in inputs], inputs[0].type.tensor_type
    widths = [each.type.tensor_type.shape.dim[2].dim_value for each in inputs]
    nodes = [make_node("Identity", ["input"], [name]) for name in names]
    stored = [tensor for model in models for tensor in model.graph.initializer]
    if split:
        nodes = [make_node("Split", ["input", "widths"], names, axis=2)]
        stored.append(numpy_helper.from_array(np.array(widths), "widths"))
    nodes += [node for model in models for node in model.graph.node]
    nodes.append(make_node("Concat", [m.graph.output[0].name for m in models], ["output"], axis=2))
    shape = [1, "time", sum(widths)] if split else [1, "time", widths[0], widths[0]]
    ends = (
        [make_tensor_value_info("input", kind.elem_type, shape)],  # type: ignore[arg-type]
        [make_tensor_value_info("output", TensorProto.FLOAT, [1, "time", None])],
    )
    graph, first = make_graph(nodes, "joined", *ends, stored), models[0]
    return make_model(
        graph, opset_imports=first.opset_import, ir_version=first.ir_version
    ).SerializeToString()
