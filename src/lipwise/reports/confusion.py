"""A picture of which words were taken for which."""

import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure

from lipwise.results import Evaluation
from lipwise.storage import replacing

MOST_WORDS = 60  # of a larger vocabulary, those in the most mistakes are drawn

_LONGEST_LABEL = 28


def write_confusions(path: Path, evaluation: Evaluation) -> None:
    """A PNG with a row for each word said and a column for each answer."""
    mistakes: Counter[str] = Counter()
    for (said, answer), count in evaluation.confusions.items():
        for word in filter(None, (said, answer)):
            mistakes[word] += count * (said != answer)
    words = sorted(word for word, _ in mistakes.most_common(MOST_WORDS))
    rows = [word for word in words if word in evaluation.words]
    columns = [*rows, *(word for word in words if word not in evaluation.words), None]
    counts = np.array([[evaluation.confusions.get((r, c), 0) for c in columns] for r in rows])
    counts = counts.reshape(len(rows), len(columns))
    shares = counts / np.array([evaluation.words[word].total for word in rows]).reshape(-1, 1)

    overall = evaluation.accuracy
    title = f"{overall.share:.1%} right ({overall.right} of {overall.total})"
    if len(words) < len(mistakes):
        title += f"; the {len(words)} words in the most mistakes"
    style: Any = {"text.parse_math": False, "font.family": _fonts_for("".join(words))}
    with rc_context(style), warnings.catch_warnings(action="ignore", category=UserWarning):
        size = (4 + 0.22 * len(columns), 3.5 + 0.22 * len(rows))
        figure = Figure(size, dpi=110, layout="constrained")
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            text = str(counts[row, column])
            axes.text(column, row, text, ha="center", va="center", fontsize=7, color=colour)
        axes.set_xticks(range(len(columns)), map(_short, columns), rotation=90)
        axes.set_yticks(range(len(rows)), map(_short, rows))
        axes.set(xlabel="answer", ylabel="said", title=title)
        with replacing(path, durable=False) as file:
            figure.savefig(file, format="png")


def _short(word: str | None) -> str:
    if word is None:
        return "(unknown)"
    return word if len(word) <= _LONGEST_LABEL else word[: _LONGEST_LABEL - 1] + "…"


def _fonts_for(text: str) -> list[str]:
    """Matplotlib's own font, then whichever installed ones have the letters that it lacks."""
    families: list[str] = []
    missing = set(map(ord, text))
    fonts = font_manager.fontManager.ttflist
    for font in sorted(fonts, key=lambda font: (font.name != "DejaVu Sans", font.name)):
        if families and not missing:
            break
        if font.style != "normal" or font.name.startswith("Last Resort"):
            continue
        has = missing & font_manager.get_font(font.fname).get_charmap().keys()
        if has or not families:
            families.append(font.name)
            missing -= has
    return families
