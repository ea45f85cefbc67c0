"""The commands for n-gram models and lexicons."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import lipwise
from lipwise.cli import output
from lipwise.cli.options import Json
from lipwise.results import counted

_TEXT_HELP = "A text with a sentence on each line, DATA with transcripts, or an ARPA file."


def lm(
    text: Annotated[Path, Argument(metavar="TEXT", help=_TEXT_HELP, readable=False)],
    out: Annotated[Path | None, Option(metavar="FILE", help="The ARPA file to write.")] = None,
    order: Annotated[int | None, Option(metavar="N", help="By default, 3.")] = None,
    test: Annotated[
        Path | None, Option(metavar="TEXT", help="Other sentences, to measure it on.")
    ] = None,
    json: Json = False,
) -> None:
    """Learn an n-gram language model, or read one, and measure its perplexity."""
    model = lipwise.language_model(text, out, order=order, test=test)
    words, counts = len(model.ngram.words), model.ngram.counts
    measures = {"training": model.training, "test": model.test}
    if json:
        sizes = {"path": model.path, "words": words, "order": len(counts), "ngrams": counts}
        output.say_json(sizes | {name: m and asdict(m) for name, m in measures.items()})
        return
    listed = ", ".join(f"{count:,} {n}-grams" for n, count in enumerate(counts, 1))
    output.say(f"{counted(words, 'word')}; {listed}.")
    for name, found in measures.items():
        if found:
            output.say(
                f"Perplexity {found.perplexity:,.1f} on the {name} text: "
                f"{counted(found.sentences, 'sentence')}, {counted(found.words, 'word')}, "
                f"{found.unknown:,} of them unknown."
            )
    if model.path:
        output.say(f"Wrote {output.short(model.path)}.")


def pronounce(
    words: Annotated[list[str], Argument(metavar="WORD...", help="In any letter case.")],
    lexicon: Annotated[
        Path, Option(metavar="FILE", help="A word and its phones on each line.", readable=False)
    ],
    json: Json = False,
) -> None:
    """Look words up in a lexicon, and guess those that it lacks."""
    found = lipwise.pronounce(words, lexicon)
    for each in found:
        if each.error:
            output.complain(each.error)
        if json:
            output.say_json({k: v for k, v in asdict(each).items() if k != "error" or v})
        for phones in () if json else each.phones:
            output.say(f"{each.word}  {' '.join(phones)}" + "  (a guess)" * each.guessed)
    raise typer.Exit(int(any(each.error for each in found)))
