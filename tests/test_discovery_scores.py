"""Scores for discovered words, on cases worked by hand."""

from itertools import combinations

import numpy as np
import pytest
from rapidfuzz.distance import Levenshtein
from voices import RATE, write

from lipwise.annotations import textgrid
from lipwise.annotations.tiers import Document, Interval, Tier
from lipwise.cli.output import figures
from lipwise.corpora import Record
from lipwise.errors import DataError
from lipwise.jobs.exploring.truth import check_truth, score_tokens, true_words
from lipwise.metrics.discovery import ned, r_value
from lipwise.results import Figure, Token

# Two utterances, with three boundaries inside them.
WORDS = [
    (1, 1.3, "cat"),
    (1.3, 1.6, "dog"),
    (1.6, 1.9, "Cat,"),
    (3, 3.3, "dog"),
    (3.3, 3.7, "bird"),
]


@pytest.fixture
def truth(tmp_path):
    rows = [f'a.wav,{start},{end},"{text}"' for start, end, text in WORDS]
    (tmp_path / "truth.csv").write_text("\n".join(["path,start,end,text", *rows, "b.wav,0,1,cow"]))
    return tmp_path / "truth.csv"


def scored(truth, spans, **options):
    tokens = [Token(truth.parent / "a.wav", *span) for span in spans]
    tokens.append(Token(truth.parent / "untimed.wav", 0, 1, 99))
    return {each.name: each for each in score_tokens(tokens, truth, **options)}


def values(found, *names):
    return pytest.approx([found[name].value for name in names])


def grid(path, **tiers):
    made = (Tier(name, tuple(Interval(*each) for each in own)) for name, own in tiers.items())
    path.write_text(textgrid.write(Document(tuple(made))))
    return path


def test_the_truth_itself_is_perfect(truth):
    found = scored(truth, [(*w[:2], k) for w, k in zip(WORDS, (0, 1, 0, 1, 2), strict=True)])
    assert len(found) == 22
    for name, figure in found.items():
        assert figure.value == pytest.approx(0 if name.startswith(("WER", "NED")) else 1), name


def test_a_case_worked_by_hand(truth):
    # cat+, -dog, cat, a noise, dog, bi, rd
    spans = [(1, 1.34, 0), (1.34, 1.6, 1), (1.6, 1.9, 3), (2.3, 2.6, 0), (3, 3.3, 1)]
    found = scored(truth, [*spans, (3.3, 3.5, 0), (3.5, 3.7, 2)])
    # One-to-one: 1 is dog, 0 is bird, 3 is cat. "bird dog cat", an insertion, "dog bird ?".
    assert values(found, "WER (one-to-one)", "purity") == [3 / 5, 5 / 7]
    assert "4 clusters" in found["purity"].convention
    assert values(found, *(f"boundary {k} (20 ms)" for k in "PRF")) == [2 / 4, 2 / 3, 4 / 7]
    assert values(found, *(f"boundary {k} (40 ms)" for k in "PRF")) == [3 / 4, 1, 6 / 7]
    assert values(found, "R-value (40 ms)") == [1 - (1 / 3 + 1 / 3 / 2**0.5) / 2]
    assert values(found, *(f"token {k} (20 ms)" for k in "PRF")) == [2 / 7, 2 / 5, 4 / 12]
    assert values(found, "token F (40 ms)") == [8 / 12]
    # The first token takes 40 ms of the d: catd, dog, cat, nothing, dog, bi, rd.
    assert values(found, "type P", "type R", "coverage") == [2 / 5, 2 / 3, 1]
    assert values(found, "NED") == [3 / 4]
    assert "letters" in found["NED"].convention


def test_many_clusters_may_share_a_word_in_one_mapping_only(truth):
    found = scored(truth, [(*word[:2], k) for k, word in enumerate(WORDS)])
    assert values(found, "WER (one-to-one)", "WER (many-to-one)") == [2 / 5, 0]
    assert "NED" not in found


def test_nothing_is_credited_twice_and_late_starts_are_no_cuts(truth):
    found = scored(truth, [(1.1, 1.29, 0), (1.29, 1.31, 0), (1.31, 1.6, 0), (1.31, 1.6, 1)])
    assert values(found, "boundary P (20 ms)", "token P (20 ms)") == [2 / 3, 1 / 4]
    assert values(found, "coverage") == [5 / 16]
    found = scored(truth, [(1, 1.1, 0), (1.1, 1.3, 0)])
    assert values(found, "boundary P (20 ms)") == [1 / 2]
    assert r_value(0, 0) == 0


def test_what_was_searched_decides_which_words_count(truth):
    searched = [Record(truth.parent / "a.wav", end=2), Record(truth.parent / "b.wav")]
    assert values(scored(truth, [(1, 1.3, 0)], records=searched), "token R (20 ms)") == [1 / 4]
    assert values(scored(truth, [], records=searched), "WER (one-to-one)") == [1]
    check_truth(truth, searched)
    with pytest.raises(DataError, match="no word in the recordings"):
        check_truth(truth, [Record(truth.parent / "c.wav")])
    with pytest.raises(DataError, match="no word in the recordings"):
        scored(truth, [])


def test_phones_come_from_a_tier_or_else_a_lexicon(truth, tmp_path):
    (lexicon := tmp_path / "words.dict").write_text("CAT K AE T\nBIRD B ER D\n")
    found = scored(truth, [(3.3, 3.7, 0)], lexicon=lexicon)["coverage"]
    assert found.value == pytest.approx(3 / 15)
    assert "lexicon's phones spread evenly (3 words) and letters" in found.convention
    write(tmp_path / "a.wav", np.zeros(RATE))
    phones = [(0, 0.1, "sil"), (0.1, 0.14, "k"), (0.14, 0.4, "a"), (0.4, 0.5, "t")]
    tiers = grid(tmp_path / "a.TextGrid", words=[(0.1, 0.5, "cat")], phones=phones)
    # Half of a short phone counts, and 30 ms of a long one.
    for span, share in {(0.12, 0.43): 1, (0.121, 0.43): 2 / 3, (0.121, 0.429): 1 / 3}.items():
        found = scored(tiers, [(*span, 0)], lexicon=lexicon)["coverage"]
        assert (found.value, "phone tier" in found.convention) == (pytest.approx(share), True)


def test_a_sample_of_pairs_is_close_to_all_of_them():
    rng = np.random.default_rng(0)
    large = ["".join(rng.choice(list("abc"), rng.integers(5))) for _ in range(400)]
    clusters = [large, ["ab"] * 150, ["c"]]
    pairs = [pair for cluster in clusters for pair in combinations(cluster, 2)]
    exact = np.mean([Levenshtein.normalized_distance(a, b) if a or b else 1 for a, b in pairs])
    assert ned(clusters) == ned(clusters) == pytest.approx(exact, abs=0.005)


def test_true_words_of_each_layout(tmp_path):
    clip = write(tmp_path / "anna" / "a.wav", np.zeros(RATE // 2))
    assert [(w.text, w.start, w.end) for w in true_words(tmp_path)] == [("anna", 0, 0.5)]
    grid(clip.with_suffix(".TextGrid"), words=[(0.1, 0.3, "cat")])
    assert [(w.text, w.start, w.end) for w in true_words(tmp_path)] == [("cat", 0.1, 0.3)]
    clip.with_suffix(".align").write_text("0 2500 sil\n2500 5000 bin\n")
    assert [(w.text, w.start, w.end) for w in true_words(tmp_path)] == [("bin", 0.1, 0.2)]
    faults = {",,": "no timed words", "a b,,": "sentences", "a,2,1": "line 2", "a,x,1": "line 2"}
    for row, message in faults.items():
        (tmp_path / "m.csv").write_text(f"path,text,start,end\nanna/a.wav,{row}")
        with pytest.raises(DataError, match=message):
            true_words(tmp_path / "m.csv")


@pytest.mark.parametrize("as_json", [False, True])
def test_the_table_leaves_standard_output_to_json(capsys, as_json):
    figures([Figure("purity", 0.5, "with 4 clusters")], as_json=as_json)
    printed = capsys.readouterr()
    assert "purity  50.0%  with 4 clusters" in printed[as_json]
    assert not printed[not as_json]
