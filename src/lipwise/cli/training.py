"""The commands that train and import a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lipwise
from lipwise.cli.options import (
    Cluster,
    Cropped,
    Epochs,
    Face,
    FeaturesName,
    Grammar,
    Json,
    Labelled,
    Lexicon,
    Lm,
    Minutes,
    OutModel,
    RecipeName,
    Settings,
    Use,
    Val,
)
from lipwise.cli.output import complain, say, say_json, short
from lipwise.cli.progress import Display
from lipwise.presets.settings import pairs
from lipwise.results import counted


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


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        complain("interrupted; run the same command again to resume")
        raise


def settings_of(words: list[str] | None, **named: str | None) -> dict[str, str]:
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
    with resumable(), Display() as progress:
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
            settings=settings_of(settings, recipe=recipe),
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
        _trained(model.path, model.description, as_json=json)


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
    _trained(out.absolute(), model.description, as_json=json)


def _trained(path: Path, description: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        say_json({"path": path, **description})
        return
    if description["kind"] == "sentences":
        _trained_sentences(path, description)
        return
    if description["kind"] == "keywords":
        _trained_keywords(path, description)
        return
    precision = description["precision"]
    say(
        f"Wrote {short(path)}: {counted(len(description['labels']), 'word')}, "
        f"{description['arch']}, {precision}, {path.stat().st_size / 1e6:.1f} MB."
    )
    if validation := description.get("validation"):
        training = description.get("training")
        learnt = training and (
            f"{counted(training['epochs'], 'epoch')} of {training['examples']} examples; "
        )
        right = validation["accuracy"][precision]
        say(f"{learnt or ''}{right:.1%} right on {validation['examples']} held out.")


def _trained_keywords(path: Path, about: dict[str, Any]) -> None:
    say(
        f"Wrote {short(path)}: {counted(len(about['labels']), 'keyword')}, {about['arch']}, "
        f"{path.stat().st_size / 1e6:.1f} MB."
    )
    if tagger := about["tagger"]:
        say(
            f"The tagger learnt from {tagger['pictures']} pictures; its best word is right on "
            f"{tagger['accuracy']:.0%} of {tagger['held_out']} held out."
        )
    held = about["validation"]
    say(
        f"Learnt from {about['training']['examples']} captions; the best word agrees with the "
        f"{about['labelled_by']} on {held['accuracy'][about['precision']]:.0%} of "
        f"{held['examples']} held out."
    )


def _trained_sentences(path: Path, about: dict[str, Any]) -> None:
    say(
        f"Wrote {short(path)}: {counted(about['vocabulary'], 'word')}, {about['acoustic']} over "
        f"{about['units']}, {about['states']} states, {path.stat().st_size / 1e6:.1f} MB."
    )
    held = about.get("validation")
    wer = f"WER {held['wer']:.1%} on {held['examples']} held out" if held else "too few to hold out"
    say(f"Learnt from {counted(about['training']['examples'], 'sentence')}; {wer}.")
