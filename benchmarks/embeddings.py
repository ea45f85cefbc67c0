"""Term discovery, and same-different scores with and without features learnt from no labels."""

import time
import tracemalloc
from dataclasses import replace

import numpy as np
from draws import grouped
from harness import Row

import lipwise
from lipwise.corpora import records
from lipwise.explore.terms import pairs, terms
from lipwise.jobs.exploring.passages import passages
from lipwise.streams.features import Features
from lipwise.streams.lips import LipOptions

CUSTOMARY = {"min_seconds": 0.5, "min_letters": 5}


def corpora(bench):
    """For each: the recordings, their words, minutes to learn, and the named sets to score."""
    arabic = records(bench.data / "arabic-commands" / "all.csv")
    early, late = ([r for r in arabic if r.speaker[-1] in some] for some in ("1234", "5678"))
    read, words = (records(bench.data / "librispeech" / f"{n}.csv") for n in ("sentences", "words"))
    tuned = ("163", "332")
    if bench.tuning:
        read, words = ([r for r in found if r.speaker in tuned] for found in (read, words))
    spoken = early if bench.tuning else late
    scored = {"LibriSpeech": (words, CUSTOMARY)}
    if others := [record for record in words if record.speaker not in tuned]:
        scored["LibriSpeech, 460 and 7367"] = (others, CUSTOMARY)
    return {
        "Arabic": (spoken, spoken, 0.5, {"Arabic": (spoken, {})}),
        "LibriSpeech": (read, words, 1, scored),
    }


def scores(sets, features, by):
    """Average precision, and its speaker-robust form."""
    for name, (words, options) in sets.items():
        figures = lipwise.same_different(words, features=features, by=by, **options).figures
        yield name, (figures[0].value, figures[2].value)


def shown(both):
    return "{:.1%} / {:.1%}".format(*both)


def heard(found, use="voice"):
    return list(passages(found, Features.named("encoder", use), LipOptions()))


def discovery(name, made, words):
    """A stretch is the word that it overlaps most. Recordings with no word times are left out."""
    timed = grouped(words, lambda record: record.path)

    def word(number, first, stop):
        start, end = (made[number].seconds(frame) for frame in (first, stop))
        own = timed.get(made[number].path)
        return (
            own and max(own, key=lambda r: min(r.end or end, end) - max(r.start or 0, start)).text
        )

    found = pairs(made)
    said = [(word(*one), word(*other)) for one, other in found.stretches]
    for kind, across in (("within a speaker", False), ("across speakers", True)):
        own = [both for both, k in zip(said, found.across, strict=True) if k == across]
        if right := [one == other for one, other in own if one and other]:
            yield Row(f"{name}: pairs of one word, {kind}", f"{np.mean(right):.1%} of {len(own)}")
    tokens = [(text, cluster) for *place, cluster in terms(made) if (text := word(*place))]
    clusters = [[text for text, _ in own] for own in grouped(tokens, lambda t: t[1]).values()]
    purity = sum(max(map(own.count, own)) for own in clusters) / len(tokens)
    yield Row(
        f"{name}: purity of terms", f"{purity:.1%}; {len(tokens)} in {len(clusters)} clusters"
    )


def growth(made):
    """The passages as one recording by no known speaker, and its first tenth and half."""
    starts = np.cumsum([0, *(len(passage.values) for passage in made)])
    spoken = np.concatenate([p.utterances + at for p, at in zip(made, starts, strict=False)])
    whole = made[0]._replace(values=np.concatenate([p.values for p in made]), speaker=None)
    for share in (10, 2, 1):
        given = [whole._replace(utterances=spoken[: len(spoken) // share])]
        start = time.process_time()
        pairs(given)
        seconds = time.process_time() - start
        minutes = np.diff(given[0].utterances).sum() / (60 * whole.rate)
        tracemalloc.start()
        pairs(given)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        what = f"Pairs in one recording with {minutes:.0f} minutes of speech"
        yield Row(what, f"{seconds:.1f} s, {megabytes:.0f} MB of arrays")


def measure(bench):
    faces, said = (records(bench.data / "grid" / f"{n}-test.csv") for n in ("sentences", "words"))
    if not bench.tuning:
        yield from discovery("GRID s1, lips", heard(faces, "lips"), said)
    for corpus, (recordings, words, minutes, sets) in corpora(bench).items():
        made = heard(recordings)
        yield from discovery(corpus, made, words)
        if corpus == "LibriSpeech":
            yield from growth(made)
        unlabelled = [replace(record, text=None) for record in recordings]
        for base in ("mfcc", "encoder"):
            plain = {by: dict(scores(sets, base, by)) for by in ("downsampling", "dtw")}
            for form, ways in (("frame", plain), ("recurrent", ["recurrent"])):
                out = bench.work / f"{corpus}-{base}-{form}.lipwise"
                lipwise.embed(unlabelled, out, form=form, features=base, minutes=minutes)
                for by in ways:
                    for name, both in scores(sets, out, by):
                        before = plain.get(by, plain["downsampling"])[name]
                        what = f"{name}: AP / robust AP, {base}, {form} cAE of {minutes} min, {by}"
                        yield Row(what, shown(both), shown(before), f"{both[0] / before[0]:.2f}x")
