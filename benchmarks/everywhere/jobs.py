"""Every feature, as each interface asks for it.

In braces stand `data`, of the size being timed, `out`, a new folder, and the names of `Inputs`.
"""

from collections.abc import Callable
from typing import NamedTuple

from everywhere import page

_LIBRARIES = "libraries numpy av onnxruntime"
_SPHINX = "{lexicon} {trigram} {data}"


class Job(NamedTuple):
    what: str
    command: str
    baseline: str  # a function of peers.py, and its arguments
    library: str = ""  # statements, of which the last is timed
    data: str = ""  # the method of `Inputs` that makes it
    sizes: tuple[float, float, float] | None = None  # small, usual, and ten times that
    page: Callable | None = None
    first: bool = False  # also time the first run after installing, on the usual size


def _read(what, model, baseline, data, sizes, options="", first=False):
    return Job(
        f"`read`, {what}",
        f"read {{data}} --model {{{model}}} {options}",
        baseline,
        f"model = lipwise.load({{{model}}}); list(model.read_all({{data}}))",
        data,
        sizes,
        page.reading(model),
        first,
    )


def _train(what, task, data, sizes, baseline, first=False, **options):
    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    named = ", ".join(
        f"{name}={value if str(value).startswith('{') else repr(value)}"
        for name, value in options.items()
    )
    return Job(
        f"`train`, {what}",
        f"train {{data}} --out {{out}}/m.lipwise --task {task} {flags}",
        baseline,
        f"lipwise.train({{data}}, {{out}} + '/m.lipwise', task='{task}', {named})",
        data,
        sizes,
        first=first,
    )


def _teach(use, baseline, data, sizes):
    return Job(
        f"`teach`, {use}",
        "teach {data} --out {out}/m.lipwise",
        baseline,
        "lipwise.teach({data}, {out} + '/m.lipwise')",
        data,
        sizes,
        page.teaching(use),
        first=use == "voice",
    )


def _to_folder(verb, baseline, data, sizes, first=False):
    command, call = f"{verb} {{data}} --out {{out}}", f"lipwise.{verb}({{data}}, {{out}})"
    return Job(f"`{verb}`", command, baseline, call, data, sizes, first=first)


JOBS = (
    Job("`--help`", "--help", "libraries typer"),
    Job("`models`", "models", "libraries typer", "lipwise.models()"),
    Job("`show`", "show {lips}", _LIBRARIES, "lipwise.load({lips})"),
    Job("`demo`", "demo --out {out}", _LIBRARIES, first=True),
    _teach("lips", "pictures {data}", "videos", (2, 10, 100)),
    _teach("voice", "mfcc {data}", "commands", (2, 60, 600)),
    Job(
        "`teach --add`, one take",
        "teach {take} --add --out {copy}",
        _LIBRARIES,
        "lipwise.teach({take}, {copy}, add=True)",
        "examples",
        (2, 60, 600),
        page.adding,
    ),
    _read("taught lips", "lips", "pictures {data}", "videos", (1, 10, 100)),
    _read("taught voice", "voice", "mfcc {data}", "commands", (1, 50, 500)),
    _read("one long recording", "voice", "mfcc {data}", "dictation", (0.1, 3, 30)),
    _read("trained words", "network", "pictures {data}", "videos", (1, 10, 100)),
    _read("`grid`", "grid", "pictures {data}", "videos", (1, 10, 100), first=True),
    _read("`grid`, 1080p H.264", "grid", "planes {data}", "phone", (3, 3, 30)),
    _read("`grid`, 4K HEVC", "grid", "planes {data}", "phone_4k", (3, 3, 30)),
    _read("sentences by voice", "hmm", f"sphinx {_SPHINX}", "sentences", (1, 13, 130), first=True),
    Job(
        "`read --format srt`",
        "read {data} --model {hmm} --format srt --out {out}",
        f"sphinx {_SPHINX}",
        "model = lipwise.load({hmm}); lipwise.export(model.read_all({data}), 'srt', {out})",
        "sentences",
        (1, 13, 130),
    ),
    Job(
        "`eval`",
        "eval {data} --model {hmm}",
        f"sphinx {_SPHINX}",
        "model = lipwise.load({hmm}); model.evaluate({data})",
        "sentences",
        (1, 13, 130),
    ),
    Job(
        "`align`",
        "align {data} --model {hmm}",
        f"sphinx_align {_SPHINX}",
        "model = lipwise.load({hmm}); list(model.align_all({data}))",
        "sentences",
        (1, 13, 130),
    ),
    _to_folder("crop", "pictures {data}", "videos", (1, 10, 100)),
    _to_folder("features", "mfcc {data}", "sentences", (1, 13, 130)),
    Job(
        "`search`",
        "search {take} {data}",
        "search {take} {data}",
        "lipwise.search({take}, {data})",
        "readings",
        (1, 20, 200),
    ),
    _to_folder("index", "mfcc {data}", "readings", (1, 20, 200)),
    Job(
        "`search` of an index",
        "search {take} {data}",
        _LIBRARIES,
        "lipwise.search({take}, {data})",
        "indexed",
        (1, 20, 200),
    ),
    _to_folder("discover", "mfcc {data}", "readings", (2, 10, 100), first=True),
    Job(
        "`same-different`",
        "same-different {data}",
        "pairs {data}",
        "lipwise.same_different({data})",
        "commands",
        (42, 50, 500),
    ),
    Job(
        "`embed`, 1 epoch",
        "embed {data} --out {out}/f.lipwise --epochs 1",
        "training sound {data}",
        "lipwise.embed({data}, {out} + '/f.lipwise', epochs=1)",
        "commands",
        (80, 80, 800),
    ),
    Job(
        "`spot`",
        "spot seven {data} --model {keywords}",
        "mfcc {data}",
        "model = lipwise.load({keywords}); lipwise.spot('seven', {data}, model)",
        "pairs",
        (1, 50, 500),
    ),
    Job(
        "`match`",
        "match {data} {data} --by speech --model {keywords}",
        "mfcc {data}",
        "model = lipwise.load({keywords}); lipwise.match({data}, {data}, model, by='speech')",
        "pairs",
        (1, 50, 500),
    ),
    _train("words, 1 epoch", "words", "words", (60, 60, 600), "training pictures {data}", epochs=1),
    _train(
        "an HMM-GMM",
        "sentences",
        "sentences",
        (10, 30, 300),
        "mfcc {data}",
        first=True,
        acoustic="hmm",
        lexicon="{lexicon}",
    ),
    _train(
        "keywords, 1 epoch",
        "keywords",
        "pairs",
        (50, 50, 500),
        "training sound {data}",
        tagger="{gallery}",
        epochs=1,
    ),
    Job(
        "`compare`, timing `lean`",
        "compare --arch lean --out {out}",
        "libraries torch onnxruntime",
        "lipwise.compare('lean', out={out})",
    ),
    Job(
        "`import`, ShuffleNet",
        "import {checkpoint} --labels {classes} --out {out}/m.lipwise",
        "libraries torch onnxruntime",
        "lipwise.import_checkpoint({checkpoint}, {out} + '/m.lipwise', labels={classes})",
    ),
    Job(
        "`lm`, learning",
        "lm {data} --out {out}/m.arpa",
        "ngrams {data}",
        "lipwise.language_model({data}, {out} + '/m.arpa')",
        "text",
        (1000, 100_000, 1_000_000),
    ),
    Job(
        "`lm`, loading ARPA",
        "lm {data}",
        "kenlm {data}",
        "lipwise.language_model({data})",
        "arpa",
        (1000, 100_000, 1_000_000),
    ),
    Job(
        "`pronounce`, a guess",
        "pronounce abacusses --lexicon {data}",
        "lexicon {data}",
        "lipwise.pronounce('abacusses', {data})",
        "entries",
        (100, 13_000, 130_000),
    ),
)
