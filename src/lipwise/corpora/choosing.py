"""Which tiers of an annotation file hold what was said, and by whom."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from statistics import median

from lipwise.annotations.layout import OVERLAP
from lipwise.annotations.phrases import utterances
from lipwise.annotations.tiers import Interval, Role, Tier
from lipwise.corpora.record import spelt
from lipwise.errors import DataError

MAX_TIERS = 500  # of one recording; they are compared in pairs

_PHONES = r"phon|phones?|phonem\w*|phonetics?|^mau$"
# Words in a tier's name, as MFA, MAUS, Toolbox, FLEx and SayMore write them. The first row wins.
_NAMES = {
    Role.OTHER: rf"{_PHONES}|kan|mas|letters?|syll\w*|morph\w*|mb|ge"
    r"|gl|gls|gloss\w*|ps|pos|transl\w*|ft|free|lit|ref|segnum|notes?|nt|comments?|doubtful"
    r"|gest\w*|tones?|pitch|noises?|silences",
    Role.WORDS: r"words?|wd|wrd|ort|tokens?|mots?",
    Role.UTTERANCES: r"utt|utterances?|sentences?|phrases?|text|tx|txt|transcri\w*|ortho\w*|ipus?",
}
_OWNED = (r"(?P<speaker>.+) - (?P<kind>.+)", r"(?P<kind>.+)@(?P<speaker>.+)")
# "silence" and "pause" are words too, so they need their brackets.
_SILENCE = re.compile(r"|sp|[#_]|(?i:!?sil|</?s>|[<\[({](?:sil|silence|sp|eps|pause|p:)[>\])}])")
_PHONE_SECONDS, _PHONE_LETTERS = 0.11, 3  # a phone is usually shorter in both
_TOGETHER = 0.8  # the share of a tier that may lie over another speaker's
_LISTED = 30  # tiers in a message


def chosen(path: Path, tiers: Sequence[Tier], wanted: str | None, words: bool) -> list[Tier]:
    """The tiers named in `wanted`, or else each speaker's best, without their silences."""
    if len(tiers) > MAX_TIERS:
        raise DataError(
            f"{path}: has over {MAX_TIERS} tiers; save those that are wanted on their own"
        )
    guessed = not all(tier.role for tier in tiers)  # unlike CTM's channels and WebVTT's voices
    tiers = [_understood(tier) for tier in tiers]
    if not any(map(_length, tiers)):
        raise DataError(f"{path}: has no labelled interval; label some, or remove the file")
    listed = ", ".join(f"{n} {tier.name!r}" for n, tier in enumerate(tiers[:_LISTED], 1))
    way_out = (
        f"its tiers are {listed}; name one, or several with commas, as in {path.name}#TIER "
        "or FOLDER#TIER"
    )
    if wanted:
        names = [wanted] if _named(tiers, wanted) else wanted.split(",")
        for name in names:
            if not any(_length(tiers[index]) for index in _named(tiers, name)):
                raise DataError(f"{path}: has no labelled interval on a tier {name!r}; {way_out}")
        return [tiers[index] for index in sorted({i for n in names for i in _named(tiers, n)})]
    best = _best([tier for tier in tiers if tier.role is not Role.OTHER and _length(tier)], words)
    if not best:
        raise DataError(f"{path}: has no tier that seems to hold words or utterances; {way_out}")
    if guessed and any(_rivals(*pair) for pair in combinations(best, 2)):
        raise DataError(f"{path}: has several tiers that may hold what was said; {way_out}")
    return best


def phone_tiers(tiers: Sequence[Tier]) -> list[Tier]:
    """Each speaker's finest tier of timed phones, without its silences."""
    named = (_understood(tier) for tier in tiers if _says(_parts(tier.name)[0], _PHONES))
    timed = [
        t for t in named if _length(t) and not any(i.lumped or " " in i.text for i in t.intervals)
    ]
    timed.sort(key=lambda tier: len(tier.intervals))
    return list({(t.speaker, t.name.partition(OVERLAP)[2]): t for t in timed}.values())


def spans(tier: Tier, sentences: bool) -> list[Interval]:
    """Its intervals in order. For `sentences`, single words are joined up to each pause."""
    found = sorted(tier.intervals, key=lambda each: each.start)
    single = tier.role is not Role.UTTERANCES and not any(" " in each.text for each in found)
    if sentences and (single or tier.role is Role.WORDS):
        return utterances(found)
    return [each for each in found if each.start != each.end]


def _parts(name: str) -> tuple[str, str | None]:
    """What a tier's name says that it holds, and whose."""
    name = name.partition(OVERLAP)[0]
    match = re.fullmatch(_OWNED[0], name[:200]) or re.fullmatch(_OWNED[1], name[:200])
    return (match["kind"], match["speaker"]) if match else (name, None)


def _says(kind: str, names: str) -> bool:
    terms = " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", kind))).lower()
    return bool(re.search(rf"\b(?:{names})\b", terms))


def _understood(tier: Tier) -> Tier:
    """With the role and the speaker that its name and content imply."""
    labelled = (replace(each, text=spelt(each.text)) for each in tier.intervals)
    intervals = tuple(each for each in labelled if not _SILENCE.fullmatch(each.text))
    kind, speaker = _parts(tier.name)
    roles = (role for role, names in _NAMES.items() if _says(kind, names))
    initials = re.fullmatch("[A-Z]{2}", tier.name)  # MB is a person, and mb is morphemes
    role = tier.role or (None if initials else next(roles, None))
    if not role and tier.name and (tier.dependent or _like_phones(intervals)):
        role = Role.OTHER
    if not (role or speaker or tier.name == "default"):  # MFA's corpora: a tier for each speaker
        speaker = tier.name or None
    return replace(tier, intervals=intervals, role=role, speaker=tier.speaker or speaker)


def _like_phones(intervals: Sequence[Interval]) -> bool:
    return (
        len(intervals) > 5
        and median(each.end - each.start for each in intervals) < _PHONE_SECONDS
        and median(len(each.text) for each in intervals) <= _PHONE_LETTERS
    )


def _named(tiers: Sequence[Tier], name: str) -> list[int]:
    """By whole name, else by number, else by kind: "words" also names "anna - words"."""
    name = spelt(name).casefold()
    for keys in (
        [tier.name for tier in tiers],
        [str(number) for number in range(1, len(tiers) + 1)],
        [_parts(tier.name)[0] for tier in tiers],
    ):
        if found := [index for index, key in enumerate(keys) if spelt(key).casefold() == name]:
            return found
    return []


def _best(tiers: Sequence[Tier], words: bool) -> list[Tier]:
    if any(tier.role and not tier.speaker for tier in tiers):
        tiers = [tier for tier in tiers if tier.role]  # the other names are then not speakers'
    order = [Role.WORDS, None, Role.UTTERANCES][:: 1 if words else -1]
    ranks = defaultdict(list)
    for tier in tiers:
        ranks[tier.speaker].append(order.index(tier.role))
    return [tier for tier in tiers if order.index(tier.role) == min(ranks[tier.speaker])]


def _rivals(one: Tier, other: Tier) -> bool:
    """Whether two tiers may be versions of the same speech. Speakers mostly take turns."""
    if one.name == other.name:
        return True
    people = all(tier.speaker and tier.speaker != tier.name for tier in (one, other))
    if (people and one.speaker != other.speaker) or OVERLAP in one.name + other.name:
        return False
    covered, reached = 0.0, -float("inf")
    for each in sorted((*one.intervals, *other.intervals), key=lambda each: each.start):
        covered += max(each.end - max(each.start, reached), 0)
        reached = max(reached, each.end)
    return _length(one) + _length(other) - covered > _TOGETHER * min(_length(one), _length(other))


def _length(tier: Tier) -> float:
    return sum(abs(each.end - each.start) for each in tier.intervals)
