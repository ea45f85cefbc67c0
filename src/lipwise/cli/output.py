"""Results as lines of text, or of JSON."""

import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lipwise.presets import Listed
from lipwise.results import (
    Accuracy,
    Cropping,
    Evaluation,
    Extraction,
    Progress,
    Reading,
    Serving,
    Word,
    counted,
)

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_OPTIONAL = ("error", "alternatives", "doubtful", "phones")  # keys of JSON
_WORTH_SHOWING = 0.02  # the least probability of a runner-up


def plain(text: str) -> str:
    """One line, with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)


def complain(message: str) -> None:
    print(f"lipwise: {plain(message)}", file=sys.stderr, flush=True)


def notice(update: Progress) -> None:
    """A listener that shows notices alone, since a bar would tangle with the results."""
    if update.notice:
        print(plain(update.note), file=sys.stderr, flush=True)


def say(line: str = "") -> None:
    print(plain(line).rstrip(), flush=True)


def say_json(content: dict[str, Any]) -> None:
    print(json.dumps(content, default=str), flush=True)


def failures(errors: Sequence[tuple[Path, str]], keys: Sequence[str], *, as_json: bool) -> None:
    """Give each its line, in JSON with nothing under the usual `keys`, and fail if there is one."""
    for path, error in errors:
        complain(error)
        if as_json:
            say_json({"path": path, **dict.fromkeys(keys), "error": error})
    if errors:
        sys.exit(1)


def _without_blanks(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value or name not in _OPTIONAL}


def _say_outcome(outcome: Reading | Cropping | Extraction, as_json: bool) -> bool:
    """Print its error and its JSON; return whether its text is still to be printed."""
    if outcome.error:
        complain(outcome.error)
    if as_json:
        say_json(asdict(outcome, dict_factory=_without_blanks))
    return not (as_json or outcome.error)


def short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def reading(result: Reading, *, as_json: bool) -> None:
    if not _say_outcome(result, as_json):
        return
    words = sorted((*result.words, *result.unknown), key=lambda word: word.start)
    if len(words) == 1 and not result.alternatives:
        say(f"{short(result.path)}  {_timed(words[0])}")
        return
    say(f"{short(result.path)}  {result.text or 'unknown'}")
    for word in words:
        say(f"  {_timed(word)}")
    for rank, sentence in enumerate(result.alternatives, 1):
        say(f"  {rank}. {sentence.text} {sentence.score:.0%}")


def alignment(result: Reading, *, as_json: bool) -> None:
    if not _say_outcome(result, as_json):
        return
    words = counted(len(result.words), "word")
    say(f"{short(result.path)}  {words}, {len(result.doubtful)} doubtful")
    unwritten = (each for each in result.doubtful if not each.text)
    for word in sorted((*result.words, *unwritten), key=lambda word: (word.start, word.end)):
        phones = " ".join(phone.text for phone in word.phones)
        parts = (word.text, phones and f"[{phones}]", word.reason and f"({word.reason})")
        say(f"  {word.start:.2f}-{word.end:.2f} s  {'  '.join(filter(None, parts))}")


def _timed(word: Word) -> str:
    others = [each for each in word.candidates if each.text != word.text][:2]
    shown = ", ".join(f"{c.text} {c.score:.0%}" for c in others if c.score >= _WORTH_SHOWING)
    if word.text:
        answer = f"{word.text} {word.score:.0%}" + (f"  (or {shown})" if shown else "")
    else:
        nearest = f"; nearest: {shown}" if shown and word.reason == "poor fit" else ""
        answer = f"unknown  ({word.reason}{nearest})"
    return f"{word.start:.2f}-{word.end:.2f} s  {answer}"


def cropping(result: Cropping, *, as_json: bool) -> None:
    if _say_outcome(result, as_json) and result.sheet:
        seen = f"{result.frames} frames, {result.frames_with_face} with a face"
        say(f"{short(result.path)}  {seen}  {short(result.sheet)}")


def extraction(result: Extraction, *, as_json: bool) -> None:
    if _say_outcome(result, as_json) and result.array:
        size = f"{result.frames} frames of {result.dimension}"
        times = [f"{start:.2f}-{end:.2f} s" for start, end in result.speech] or ["none"]
        speech = f"speech {', '.join(times[:3])}" + f" and {len(times) - 3} more" * (len(times) > 3)
        say(f"{short(result.path)}  {size}, {speech}  {short(result.array)}")


def trained(path: Path, description: dict[str, Any], *, as_json: bool) -> None:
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


def evaluation(result: Evaluation, picture: Path | None, *, as_json: bool) -> None:
    for error in result.errors:
        complain(error)
    if as_json:
        say_json(
            {
                **_accuracy_json(result.accuracy),
                "unknown": result.unknown,
                "words": {name: _accuracy_json(each) for name, each in result.words.items()},
                "speakers": {name: _accuracy_json(each) for name, each in result.speakers.items()},
                "confusions": [
                    {"said": said, "answer": answer, "count": count}
                    for (said, answer), count in result.confusions.items()
                ],
                "errors": result.errors,
            }
        )
        return
    wrong: dict[str, Counter[str]] = defaultdict(Counter)
    for (said, answer), count in result.confusions.items():
        if said != answer:
            wrong[said][answer or "unknown"] = count
    taken_for = {
        word: ", ".join(f"{answer} ({count})" for answer, count in answers.most_common(3))
        for word, answers in wrong.items()
    }
    rows = [[w, *_accuracy_cells(a), taken_for.get(w, "")] for w, a in result.words.items()]
    table(["word", "right", "of", "95% interval", "taken for"], rows, "<>>><")
    if result.speakers:
        rows = [[name, *_accuracy_cells(each)] for name, each in result.speakers.items()]
        say()
        table(["speaker", "right", "of", "95% interval"], rows, "<>>>")
    share, total, interval = _accuracy_cells(result.accuracy)
    say()
    say(
        f"Accuracy {share} of {total} (95% interval {interval}); "
        f"{result.unknown} answered unknown, {len(result.errors)} not read."
    )
    if picture and result.confusions:
        say(f"Confusions: {picture}")


def _accuracy_json(accuracy: Accuracy) -> dict[str, float]:
    return {"accuracy": accuracy.share, **asdict(accuracy)}


def _accuracy_cells(accuracy: Accuracy) -> list[str]:
    interval = f"{100 * accuracy.low:.1f}-{accuracy.high:.1%}"
    return [f"{accuracy.share:.1%}", str(accuracy.total), interval]


def serving(found: Serving, *, as_json: bool) -> None:
    if as_json:
        say_json(asdict(found))
        return
    say(f"lipwise is at {found.url}; press Ctrl+C here to stop it.")
    say(f"The phrase books are kept in {found.folder}")
    if found.pairing:
        import segno

        say("To pair a tablet on this network, scan this code or the one on the page, under Books.")
        with suppress(UnicodeError):
            segno.make_qr(found.pairing[0]).terminal(compact=True)
        for link in found.pairing:
            say(link)


def presets(found: Sequence[Listed], *, as_json: bool) -> None:
    if as_json:
        for preset in found:
            say_json({k: getattr(preset, k) for k in ("name", "parameters", "macs", "summary")})
        return
    rows = [[p.name, f"{p.parameters:,}", f"{p.macs / 1e9:.3f} G", p.summary] for p in found]
    table(["name", "parameters", "multiply-adds", ""], rows, "<>><")


def table(header: list[str], rows: list[list[str]], sides: str) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        cells = zip(row, sides, widths, strict=True)
        say("  ".join(f"{cell:{side}{width}}" for cell, side, width in cells))
