"""Error rates, against jiwer and the textbook recursion."""

import json
import random
import tracemalloc

import jiwer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipwise.cli.edits import evaluation
from lipwise.errors import DataError
from lipwise.metrics.edits import edits, paired, word_errors
from lipwise.results import Accuracy, Evaluation

WORDS = ["a", "b", "ab", "thé", "*", "seven"]
SAID = ["set blue now", "set red now", "lay red soon", "bin it"]
ANSWERS = ["set blue now", "set bed", "lay bed at soon", "pin it"]
SPEAKERS = ["ben", "ben", "anna", None]


def scored(said=SAID, answers=ANSWERS, speakers=None):
    split = ([text.split() for text in texts] for texts in (said, answers))
    return edits(*split, speakers or [None] * len(said))


def textbook(said, answer):
    row = list(range(len(answer) + 1))
    for i, word in enumerate(said, 1):
        above, row = row, [i]
        for j, other in enumerate(answer):
            row.append(min(above[j] + (word != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


@settings(derandomize=True, deadline=None, database=None)
@given(*[st.lists(st.sampled_from(WORDS), max_size=9)] * 2)
def test_pairs_are_a_cheapest_alignment(said, answer):
    pairs = paired(said, answer)
    assert [word for word, _ in pairs if word] == said
    assert [word for _, word in pairs if word] == answer
    assert sum(a != b for a, b in pairs) == word_errors(said, answer) == textbook(said, answer)


def test_counts_and_rates():
    found = scored(speakers=SPEAKERS)
    wer = found.wer
    assert (wer.substitutions, wer.deletions, wer.insertions, wer.total) == (3, 1, 1, 11)
    assert (wer.rate, found.cer.rate) == (jiwer.wer(SAID, ANSWERS), jiwer.cer(SAID, ANSWERS))
    assert found.cer.total == len("".join(SAID))
    assert [(k, v.rate) for k, v in found.speakers.items()] == [("anna", 2 / 3), ("ben", 2 / 6)]
    assert (found.pairs["set", "set"], sum(found.pairs.values())) == (2, 12)
    assert found == scored(speakers=SPEAKERS)


def test_intervals_where_the_bootstrap_has_no_width():
    perfect = scored(["a b c d e"] * 4, ["a b c d e"] * 4).wer
    assert (perfect.low, perfect.high) == pytest.approx((0, 0.161), abs=1e-3)
    single = scored(["a b c d"], ["a b c x"]).wer
    assert (single.low, single.high) == pytest.approx((0.046, 0.699), abs=1e-3)
    wordy = scored(["a", ""], ["x y z", "w"], ["anna", "ben"])
    assert 0 <= wordy.wer.low < wordy.wer.rate == 4 <= wordy.wer.high
    assert list(wordy.speakers) == ["anna"]
    with pytest.raises(DataError, match="no words"):
        scored([""], ["a"])


def test_interval_allows_for_errors_that_come_together():
    """A fifth of 200 utterances are wholly wrong, so there are 200 trials, not 2,000."""
    wer = edits([["a"] * 10] * 200, [["a"] * 10] * 160 + [[]] * 40, [None] * 200).wer
    half = 1.96 * np.sqrt(0.2 * 0.8 / 200)
    assert (wer.low, wer.high) == pytest.approx((0.2 - half, 0.2 + half), abs=0.007)


def test_an_hour_in_one_transcript():
    said = random.Random(0).choices(["place", "green", "again", "seven"], k=10_000)
    answer = [word if index % 10 else word[:-1] + "x" for index, word in enumerate(said)]
    tracemalloc.start()
    found = edits([said], [answer], [None])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.wer.rate, found.cer.substitutions, found.cer.total) == (0.1, 1000, 59_999)
    assert peak < 20e6


def test_reports(capsys):
    found = scored(
        ["a red b", "a red b", "c pin d", "e now f", "g h"],
        ["a bed b", "a bed b", "c bin d", "e f", "g at h"],
        ["anna", "anna", "ben", "ben", "ben"],
    )
    whole = Evaluation(Accuracy(1, 5, 0, 1), {}, {}, {}, (), found)
    evaluation(whole, None, as_json=True)
    report = json.loads(capsys.readouterr().out)
    assert (report["wer"], report["speakers"]["anna"]["wer"]) == (5 / 14, 2 / 6)
    assert report["cer_interval"][0] < report["cer"] == 10 / 31 < report["cer_interval"][1]
    assert list(report["wer_counts"].values()) == [3, 1, 1, 14]
    assert [tuple(each.values()) for each in report["substitutions"]] == [
        ("red", "bed", 2),
        ("pin", "bin", 1),
    ]
    assert report["deletions"] == [{"said": "now", "answer": None, "count": 1}]
    assert report["insertions"] == [{"said": None, "answer": "at", "count": 1}]
    evaluation(whole, None, as_json=False)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[1].startswith("anna 33.3% 6 ")
    assert {"red -> bed 2", "now 1", "at 1"} < set(lines)
    assert lines[-3].startswith("WER 35.7% of 14 words (95% interval ")
    assert lines[-2].endswith("3 substituted, 4 deleted, 3 inserted.")
