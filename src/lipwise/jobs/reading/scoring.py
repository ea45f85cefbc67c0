"""A model's readings beside the truth."""

from collections import Counter
from collections.abc import Callable, Sequence

from lipwise.corpora import Record
from lipwise.metrics.accuracy import accuracy, accuracy_by
from lipwise.results import Evaluation, Reading


def of_words(
    found: Sequence[Record], readings: Sequence[Reading], labels: Sequence[str]
) -> Evaluation:
    spelling = {label.casefold(): label for label in labels} | {k: k for k in labels}
    said = [
        r.text and (spelling.get(r.text) or spelling.get(r.text.casefold(), r.text)) for r in found
    ]
    answers = [reading.text for reading in readings]
    right = [bool(a) and a == s for a, s in zip(answers, said, strict=True)]
    pairs = zip(said, readings, strict=True)
    return Evaluation(
        accuracy(right),
        accuracy_by(said, right),
        accuracy_by((record.speaker for record in found), right),
        dict(Counter((s, reading.text) for s, reading in pairs if s and not reading.error)),
        tuple(reading.error for reading in readings if reading.error),
    )


def of_sentences(
    found: Sequence[Record], readings: Sequence[Reading], keys: Callable[[str], list[str]]
) -> Evaluation:
    """`keys` gives the words of a text, in the form in which they are compared."""
    from lipwise.metrics.edits import edits

    said, answers = ([keys(each.text or "") for each in side] for side in (found, readings))
    speakers = [record.speaker for record in found]
    right = [bool(a) and a == s for a, s in zip(answers, said, strict=True)]
    made = edits(said, answers, speakers)
    confusions = {(word, answer): count for (word, answer), count in made.pairs.items() if word}
    pairs = list(Counter(confusions).elements())
    return Evaluation(
        accuracy(right),
        accuracy_by((word for word, _ in pairs), (word == answer for word, answer in pairs)),
        accuracy_by(speakers, right),
        confusions,
        tuple(reading.error for reading in readings if reading.error),
        made,
    )
