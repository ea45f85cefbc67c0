"""The list of commands, in the order of `--help`."""

from collections.abc import Callable
from typing import Annotated

import typer
from typer import Option

import lipwise
from lipwise.cli import (
    demo,
    discovering,
    embedding,
    evaluating,
    extracting,
    keywords,
    language,
    reading,
    research,
    searching,
    serving,
    teaching,
    training,
)

app = typer.Typer(
    help="Reads words from lips, voice or both on an ordinary CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(wanted: bool) -> None:
    if wanted:
        print(f"lipwise {lipwise.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "teach": teaching.teach,
    "serve": serving.serve,
    "forget": teaching.forget,
    "show": teaching.show,
    "train": training.train,
    "read": reading.read,
    "align": reading.align,
    "eval": evaluating.evaluate,
    "search": searching.search,
    "index": searching.index,
    "discover": discovering.discover,
    "embed": embedding.embed,
    "same-different": embedding.same_different,
    "spot": keywords.spot,
    "match": keywords.match,
    "crop": extracting.crop,
    "features": extracting.features,
    "lm": language.lm,
    "pronounce": language.pronounce,
    "compare": research.compare,
    "import": training.import_checkpoint,
    "models": research.models,
}
for name, command in _COMMANDS.items():
    app.command(name)(command)
