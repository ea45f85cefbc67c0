"""The content words of captions, and a vocabulary of the commonest."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from lipwise.language.text import MAX_BYTES, fold, words_of
from lipwise.textfiles import text_of

# English words that no picture shows. Numbers, colours and directions are not among them.
STOP_WORDS = frozenset(
    """a about also am an and another any are as at be been being but by could did do does each for
    from had has have he her here hers him his how i if in into is it its it's just me my of on onto
    or other our please she so some than that the their them then there these they this those to too
    very was we were what when where which while who whose why will with would you your""".split()  # noqa: SIM905
)


_SEPARATORS = dict.fromkeys(map(ord, ",;|_\u3001\u3002\uff0c\uff1b\u060c"), " ")


def read_stop_words(path: Path) -> frozenset[str]:
    """Parted by spaces, line ends, commas or semicolons."""
    return frozenset(map(fold, words_of(text_of(path, MAX_BYTES).translate(_SEPARATORS))))


def content_words(text: str, stops: Collection[str]) -> list[str]:
    """As they are spelt. A label of one word is never a stop word."""
    words = words_of(text.translate(_SEPARATORS))
    return [word for word in words if len(words) == 1 or fold(word) not in stops]


def commonest(bags: Iterable[Sequence[str]], most: int) -> list[str]:
    """By the number of bags that hold each, in its commonest spelling."""
    counts, spellings = Counter[str](), defaultdict[str, Counter[str]](Counter)
    for bag in bags:
        counts.update(dict.fromkeys(map(fold, bag), 1))
        for word in bag:
            spellings[fold(word)][word] += 1
    return [spellings[key].most_common(1)[0][0] for key, _ in counts.most_common(most)]


def indicators(bags: Sequence[Iterable[str]], vocabulary: Sequence[str]) -> np.ndarray:
    """(bags, vocabulary) float32: 1 where the bag holds the word."""
    columns = {fold(word): column for column, word in enumerate(vocabulary)}
    table = np.zeros((len(bags), len(vocabulary)), np.float32)
    for row, bag in zip(table, bags, strict=True):
        row[[columns[key] for key in map(fold, bag) if key in columns]] = 1
    return table
