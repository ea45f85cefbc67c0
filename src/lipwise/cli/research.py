"""The commands that train, import, compare and list networks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lipwise
from lipwise.cli import output
from lipwise.cli.options import (
    Cluster,
    Cropped,
    Face,
    FeaturesName,
    Grammar,
    Json,
    Labelled,
    Lexicon,
    Lm,
    OutModel,
    Use,
)
from lipwise.cli.progress import Display
from lipwise.presets.settings import pairs
from lipwise.results import Comparison


class Task(StrEnum):
    WORDS = "words"
    SENTENCES = "sentences"
    KEYWORDS = "keywords"


class Acoustic(StrEnum):
    HMM = "hmm"
    HYBRID = "hybrid"
    CTC = "ctc"


class Units(StrEnum):
    PHONES = "phones"
    LETTERS = "letters"
    WORDS = "words"


Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting of the network or its recipe."),
]
RecipeName = Annotated[
    str | None, Option(metavar="NAME", help="lean, chapter3, chapter4 or chapter5.")
]
Val = Annotated[
    Path | None, Option(metavar="DATA", help="Validation data; by default, a tenth of DATA.")
]
Minutes = Annotated[float | None, Option(metavar="N", help="The most that a whole run may take.")]
Epochs = Annotated[
    int | None, Option(metavar="N", help="Passes over the data; by default, the recipe's.")
]


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        output.complain("interrupted; run the same command again to resume")
        raise


def _settings(words: list[str] | None, **named: str | None) -> dict[str, str]:
    return pairs(words or []) | {key: value for key, value in named.items() if value}


def train(
    data: Labelled,
    out: OutModel,
    task: Annotated[Task, Option(help="What to learn.")] = Task.WORDS,
    lexicon: Lexicon = None,
    lm: Lm = None,
    grammar: Grammar = None,
    acoustic: Annotated[
        Acoustic | None, Option(help="For sentences; by default, the better of the first two.")
    ] = None,
    units: Annotated[
        Units | None, Option(help="By default, phones if there is a lexicon, else letters.")
    ] = None,
    tagger: Annotated[
        Path | None,
        Option(metavar="DATA", help="For keywords: other pictures, with captions or labels."),
    ] = None,
    picture_model: Annotated[
        str | None, Option(metavar="NAME", help="A pretrained image model for the tagger.")
    ] = None,
    tags: Annotated[
        Path | None, Option(metavar="CSV", help="Soft labels, in place of a tagger.")
    ] = None,
    oracle: Annotated[
        bool, Option("--oracle", help="Learn keywords from transcripts, to compare with.")
    ] = False,
    vocabulary: Annotated[
        int | None, Option(metavar="N", help="The most keywords; by default, 1000.")
    ] = None,
    stop_words: Annotated[
        Path | None, Option(metavar="FILE", help="Never keywords; by default, English ones.")
    ] = None,
    features: FeaturesName = None,
    arch: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="One of `lipwise models`, or a TOML file; by default, lean. "
            "For keywords: locating, cnn or psc.",
        ),
    ] = None,
    recipe: RecipeName = None,
    settings: Settings = None,
    val: Val = None,
    minutes: Minutes = None,
    epochs: Epochs = None,
    init: Annotated[
        Path | None, Option(metavar="MODEL", help="Fine-tune this model to the words of DATA.")
    ] = None,
    teacher: Annotated[
        Path | None, Option(metavar="MODEL", help="Also learn from this model's answers.")
    ] = None,
    noise: Annotated[
        Path | None, Option(metavar="DATA", help="To mix into the voice; by default, other clips.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes every random choice.")] = 1,
    strip: Annotated[
        bool, Option("--strip", help="Leave out the weights that --init needs: a smaller file.")
    ] = False,
    licence: Annotated[
        str | None, Option(metavar="TEXT", help="Terms of use to record in the model.")
    ] = None,
    curves: Annotated[
        Path | None, Option(metavar="CSV", help="Write the losses and accuracy as they come.")
    ] = None,
    workers: Annotated[
        int | None, Option(metavar="N", help="Processes that make batches; by default, for a GPU.")
    ] = None,
    cluster: Cluster = None,
    use: Use = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Train on words, sentences, or speech with pictures. Run it again to resume."""
    with _resumable(), Display() as progress:
        model = lipwise.train(
            data,
            out,
            task=task,
            acoustic=acoustic,
            units=units,
            lexicon=lexicon,
            lm=lm,
            grammar=grammar,
            tagger=tagger,
            picture_model=picture_model,
            tags=tags,
            oracle=oracle,
            vocabulary=vocabulary,
            stop_words=stop_words,
            features=features,
            val=val,
            arch=arch,
            settings=_settings(settings, recipe=recipe),
            use=use,
            init=init,
            teacher=teacher,
            noise=noise,
            minutes=minutes,
            epochs=epochs,
            seed=seed,
            face=face,
            cropped=cropped,
            strip=strip,
            licence=licence,
            curves=curves,
            cluster=cluster,
            workers=workers,
            progress=progress,
        )
    if model.path:  # under torchrun, only the first process has written it
        output.trained(model.path, model.description, as_json=json)


def import_checkpoint(
    checkpoint: Annotated[Path, Argument(metavar="CHECKPOINT", help="A .pth or .pth.tar file.")],
    out: OutModel,
    labels: Annotated[
        Path, Option(metavar="FILE", help="A word on each line, in order; or LRW's folder.")
    ],
    val: Annotated[
        Path | None, Option(metavar="DATA", help="Clips by which to calibrate and quantise.")
    ] = None,
    activation: Annotated[
        str | None, Option(metavar="relu|swish", help="If not the published model's.")
    ] = None,
    json: Json = False,
) -> None:
    """Turn a checkpoint of the reference LRW code into a model."""
    with Display() as progress:
        model = lipwise.import_checkpoint(
            checkpoint, out, labels=labels, val=val, activation=activation, progress=progress
        )
    output.trained(out.absolute(), model.description, as_json=json)


def compare(
    arch: Annotated[
        list[str],
        Option(
            metavar="NAME", help="A preset, a TOML file or a list, such as table-6.2; repeat it."
        ),
    ],
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="Labelled clips; without them, only time.")
    ] = None,
    out: Annotated[Path, Option(metavar="DIR", help="For the table, plot and models.")] = Path(
        "lipwise-compare"
    ),
    recipe: RecipeName = None,
    settings: Settings = None,
    val: Val = None,
    test: Annotated[
        Path | None, Option(metavar="DATA", help="To measure on; by default, the validation data.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="Runs of each.")] = 3,
    minutes: Minutes = None,
    epochs: Epochs = None,
    cluster: Cluster = None,
    use: Use = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Time several networks on this machine and, given DATA, train each over several seeds."""
    with _resumable(), Display() as progress:
        rows = lipwise.compare(
            arch,
            data,
            out=out,
            settings=_settings(settings, recipe=recipe, use=use),
            val=val,
            test=test,
            seeds=seeds,
            minutes=minutes,
            epochs=epochs,
            face=face,
            cropped=cropped,
            cluster=cluster,
            progress=progress,
        )
    if json:
        for row in rows:
            output.say_json(asdict(row))
        return
    cells = [_cells(row) for row in rows]
    output.table(
        list(cells[0]), [list(row.values()) for row in cells], "<" + ">" * (len(cells[0]) - 1)
    )
    output.say(f"Wrote comparison.csv and comparison.png in {output.short(out.absolute())}.")


def _cells(row: Comparison) -> dict[str, str]:
    times = {
        "float32": row.float32_ms,
        "int8": row.int8_ms,
        "eager": row.eager_ms,
        "GPU": row.gpu_ms,
    }
    cells = {"name": row.name, "parameters": f"{row.parameters:,}"}
    cells["multiply-adds"] = f"{row.macs / 1e9:.3f} G"
    cells |= {name: f"{taken:.1f} ms" for name, taken in times.items() if taken is not None}
    if row.runs:
        cells["file"] = f"{row.megabytes:.1f} MB"
        cells["accuracy"] = f"{row.accuracy:.1%}"
        cells["95% interval"] = f"{row.low:.1%}-{row.high:.1%}"
    return cells


def models(json: Json = False) -> None:
    """List the architectures, sized for 500 words and 29 frames, and the bundled models."""
    output.presets(lipwise.models(), as_json=json)
