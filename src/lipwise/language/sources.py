"""An n-gram from whichever file the user has: an ARPA model, or text to learn from."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from lipwise.errors import DataError
from lipwise.language import arpa, text
from lipwise.language.automaton import Automaton
from lipwise.language.ngram import Ngram, train_ngram
from lipwise.textfiles import start_of, text_of

_AS_ARPA = "give the ARPA file that it was made from"
_OTHERS = {
    rb"mmap lm ": f"is KenLM's binary model; {_AS_ARPA}",
    rb"Trie Language Model|.{4}Darpa Trigram LM": f"is Sphinx's binary model; {_AS_ARPA}",
    rb"\xd6\xfd\xb2\x7e": f"is an OpenFst graph; {_AS_ARPA}",
    rb"\x1f\x8b": "is packed with gzip; end its name with .gz",
    rb"(?is)\s*#JSGF|.*?(?:\n|\A)\s*public\s*<\S+>\s*=": "is a JSGF grammar; give it as --grammar",
    rb'(?i)(?:[^\n]*[,;\t|])? ?"?path"? ?[,;\t|][^\n]*\btext\b|"?text"?[,;\t|] ?"?path\b': (
        "is a manifest; name it .csv, and make an ARPA file of it with `lipwise lm`"
    ),
}


def read_language(path: Path) -> Automaton:
    """From an ARPA file, or from a trigram of a text with a sentence on each line."""
    return read_ngram(path).automaton()


def read_ngram(path: Path, order: int = 3) -> Ngram:
    """`order` is for a text; an ARPA file has its own."""
    if arpa.is_arpa(start_of(path)):
        return arpa.read_arpa(path)
    return learn(read_sentences(path), order)


def read_sentences(path: Path) -> list[list[str]]:
    """The words of each line that has any."""
    start = start_of(path)
    if arpa.is_arpa(start):
        raise DataError(f"{path}: is an ARPA model; give a text with a sentence on each line")
    for pattern, cause in _OTHERS.items():
        if re.match(pattern, start[:2000]):
            raise DataError(f"{path}: {cause}")
    lines = map(text.words_of, text_of(path, text.MAX_BYTES).split("\n"))
    if not (sentences := list(filter(None, lines))):
        raise DataError(f"{path}: has no words; write a sentence on each line")
    return sentences


def learn(sentences: Iterable[list[str]], order: int) -> Ngram:
    """Words that fold alike are one word, spelt in its commonest way."""
    sentences = list(sentences)
    commonest: dict[str, str] = {}
    counts = Counter(word for sentence in sentences for word in sentence)
    spelt = {w: commonest.setdefault(text.fold(w), w) for w, _ in counts.most_common()}
    return train_ngram(([spelt[word] for word in sentence] for sentence in sentences), order)
