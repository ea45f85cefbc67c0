"""What a sentence model may read: its words, how they are said and spelt, and in what order."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lipwise.errors import UsageError
from lipwise.jobs.choices import Place
from lipwise.language import read_language
from lipwise.language.automaton import Automaton
from lipwise.language.jsgf import read_grammar
from lipwise.language.lexicon import Lexicon, read_lexicon
from lipwise.language.ngram import train_ngram
from lipwise.language.pronouncer import Pronouncer
from lipwise.language.text import bare, fold, tokens
from lipwise.recognizers.sentences.reader import SentenceReader
from lipwise.recognizers.sentences.strings import strings
from lipwise.recognizers.sentences.system import System, lack_in, unsayable
from lipwise.recognizers.taught import TaughtReader
from lipwise.results import OnProgress, ignore, notify

_NOVELTY = 0.02  # the share of words that were said once only, from which more are to be expected
_SMALL_LEXICON = 2  # times the words of the transcripts


def given_language(lm: Place | None, grammar: Place | None) -> Automaton | None:
    if lm and grammar:
        raise UsageError("--lm and --grammar both say what may be said; give one of them")
    return read_language(Path(lm)) if lm else read_grammar(Path(grammar)) if grammar else None


@dataclass(frozen=True)
class Wording:
    pronouncer: Pronouncer
    language: Automaton | None  # if the user gave one

    @classmethod
    def read(
        cls, units: str | None, lexicon: Place | None, lm: Place | None, grammar: Place | None
    ) -> "Wording":
        if lexicon and units not in (None, "phones"):
            raise UsageError(f"a lexicon gives phones, not {units}; leave it out, or --units")
        language, entries = given_language(lm, grammar), lexicon and read_lexicon(Path(lexicon))
        return cls(
            Pronouncer(units or ("phones" if lexicon else "letters"), entries or None), language
        )

    def spellings(self, texts: Iterable[str]) -> dict[str, str]:
        """Each word's commonest. A capital at the start of a sentence counts for little."""
        seen: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for text in texts:
            for place, token in enumerate(tokens(text)):
                key = self.pronouncer.key(token)
                spelling = token if key == fold(token) else bare(token)
                seen[key][spelling] += 0.01 if place == 0 and spelling.istitle() else 1
        return {key: max(own, key=own.__getitem__) for key, own in sorted(seen.items())}

    def automaton(self, texts: Sequence[str], spellings: Mapping[str, str]) -> Automaton:
        """The user's or else a trigram of the texts, over their words and perhaps the lexicon's."""
        if self.language:
            return respelt(self.language, spellings.values())
        sentences, listed = (
            list(map(self.pronouncer.keys, texts)),
            self.pronouncer.lexicon.spellings,
        )
        counts = Counter(key for sentence in sentences for key in sentence)
        novel = list(counts.values()).count(1) >= _NOVELTY * counts.total()
        more = listed if novel or len(listed) <= _SMALL_LEXICON * len(counts) else {}
        automaton = train_ngram(sentences, vocabulary=[*spellings, *more]).automaton()
        typed = replace(automaton, words=tuple(more.get(key, key) for key in automaton.words))
        return respelt(typed, spellings.values())


def respelt(automaton: Automaton, known: Iterable[str]) -> Automaton:
    """As the known words are spelt; and others in their letter case, where that is all one."""
    spellings = {fold(word): word for word in known}
    theirs, ours = "".join(automaton.words), "".join(spellings.values())
    case = str.upper if ours.isupper() else str.lower if theirs.isupper() else str
    return replace(
        automaton, words=tuple(spellings.get(fold(w)) or case(w) for w in automaton.words)
    )


def mention_unsayable(system: System, report: OnProgress) -> None:
    if left := list(unsayable(system)):
        count = f"{len(left)} of {len(system.automaton.words)}"
        cause = lack_in(left[0], system.pronouncer, system.topology)
        notify(report, f"{count} words cannot be read. For example, {cause}")


def reworded(
    reader: SentenceReader | TaughtReader,
    lexicon: Place | None = None,
    lm: Place | None = None,
    grammar: Place | None = None,
    rescore: Place | None = None,
    report: OnProgress = ignore,
) -> SentenceReader:
    """A reader of sentences with these words. A lexicon adds to a trained model's own."""
    language, listed = given_language(lm, grammar), read_lexicon(Path(lexicon)) if lexicon else None
    if isinstance(reader, TaughtReader):
        known = listed.spellings.values() if listed else reader.labels
        system = strings(
            reader.lesson, reader.digest, listed, language and respelt(language, known)
        )
    else:
        system, pronouncer = reader.system, reader.system.pronouncer
        if listed:
            if pronouncer.units != "phones":
                raise UsageError(f"the model's units are {pronouncer.units}; leave out --lexicon")
            own = pronouncer.lexicon
            both = Lexicon(own.entries | listed.entries, own.spellings | listed.spellings)
            pronouncer = Pronouncer("phones", both)
        if listed or language:
            language = respelt(language, system.automaton.words) if language else system.automaton
            system = system.speaking(language, pronouncer)
    if lexicon or lm or grammar:
        mention_unsayable(system, report)
    if not rescore:
        return SentenceReader(system)
    from lipwise.language.neural import Rescorer

    return SentenceReader(system, Rescorer(str(rescore)).costs)
