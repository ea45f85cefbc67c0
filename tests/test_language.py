"""N-grams, ARPA files, automata, and the neural language model."""

import math
import random
import sys
from dataclasses import replace

import needs
import numpy as np
import pytest
from walking import sentence_cost

import lipwise
from lipwise.errors import DataError, ModelError, UsageError
from lipwise.language import read_language
from lipwise.language.arpa import read_arpa, write_arpa
from lipwise.language.automaton import Automaton
from lipwise.language.neural import Rescorer
from lipwise.language.ngram import train_ngram

TEN = math.log(10)
# It lacks <unk>, some back-offs, and "b a", with which "b a b" begins.
ARPA = """Made by hand; the data begin at \\data\\
\\data\\
ngram 1=4
ngram 2=2
ngram 3=1

\\1-grams:
-99 <s> -0.5
-1 </s>
-0.5 a -0.25
-0.75 b -0.125

\\2-grams:
-0.2 <s> a
-0.3 a b

\\3-grams:
-0.1 b a b

\\end\\
"""


def random_text(rng, sentences, words):
    names, weights = [f"w{n}" for n in range(words)], [1 / (n + 1) for n in range(words)]
    return [rng.choices(names, weights, k=rng.randint(1, 8)) for _ in range(sentences)]


def total_probability(automaton, state):
    """Of every word and the end, from that state."""
    onward = replace(automaton, start=state, final=np.zeros_like(automaton.final))
    costs = [sentence_cost(onward, [word]) for word in automaton.words]
    return np.exp(-np.array([*costs, automaton.final[state]])).sum()


def test_kneser_ney_by_hand():
    # The words that a, b and </s> follow number 1, 1 and 2, which the discounts cut by half.
    a, b, end = 0.5 / 4 + 0.5 / 3, 0.5 / 4 + 0.5 / 3, 1 / 4 + 0.5 / 3
    expected = (1 / 2 + a / 2) * (0.5 / 2 + b / 2) * (0.5 + end / 2)
    automaton = train_ngram([["a", "b"], ["a"]], 2).automaton()
    assert sentence_cost(automaton, ["a", "b"]) == pytest.approx(-math.log(expected))


@pytest.mark.parametrize("order", [1, 2, 3, 5])
@pytest.mark.parametrize("size", [1, 4, 400])
def test_trained_models_sum_to_one_and_agree_with_kenlm(tmp_path, order, size):
    rng = random.Random(order * size)
    ngram = train_ngram(random_text(rng, size, 40), order, vocabulary=["unseen", "w0"])
    automaton = Automaton.of(ngram.automaton().arrays())
    for state in [automaton.start, *rng.choices(range(len(automaton.final)), k=8)]:
        assert total_probability(automaton, state) == pytest.approx(1, abs=1e-5)
    write_arpa(ngram, tmp_path / "a.arpa")
    write_arpa(ngram, tmp_path / "a.arpa.gz")
    kenlm = needs.peer("kenlm")
    theirs, again = kenlm.Model(str(tmp_path / "a.arpa")), read_language(tmp_path / "a.arpa.gz")
    sentences = [*random_text(rng, 30, 45), ["unseen"], []]
    scores = [list(theirs.full_scores(" ".join(words))) for words in sentences]
    for words, each in zip(sentences, scores, strict=True):
        cost = sum(math.inf if unknown else -TEN * score for score, _, unknown in each)
        assert sentence_cost(automaton, words) == pytest.approx(cost, abs=1e-4)
        assert sentence_cost(again, words) == pytest.approx(cost, abs=1e-4)
    known = [score for each in scores for score, _, unknown in each if not unknown]
    found = ngram.perplexity([[word.upper() for word in words] for words in sentences])
    assert found.perplexity == pytest.approx(10 ** -np.mean(known), rel=1e-4)
    assert found.unknown == sum(map(len, scores)) - len(known)


def test_an_arpa_file_with_gaps(tmp_path):
    (tmp_path / "a.lm").write_bytes(ARPA.replace("\n", " \r\n").encode())
    automaton = read_language(tmp_path / "a.lm")
    assert automaton.words == ("a", "b")
    logs = {"a b": 0.2 + 0.3 + 1.125, "b a b": 1.25 + 0.625 + 0.1 + 1.125, "": 1.5}
    for sentence, log in logs.items():
        assert sentence_cost(automaton, sentence.split()) == pytest.approx(log * TEN)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("-0.3 a b", "-0,3 a b", "line 15: '-0,3' is no log10 probability"),
        ("-0.3 a b", "nan a b", "line 15: 'nan' is no log10"),
        ("-0.3 a b", "0.3 a b", "line 15: '0.3' is no log10"),
        ("-0.3 a b", "-0.3 a", "line 15: is no 2-gram"),
        ("-0.3 a b", "-0.3 a c", "line 15: 'c' is not among the 1-grams"),
        ("-0.3 a b\n", "", "line 13: has 1 2-grams, but the header says 2"),
        ("\\end\\", "", "stops before"),
        ("ngram 3=1\n", "", "line 16: the header does not count"),
        ("\\2-grams", "\\4-grams", "line 13: the 2-grams should begin"),
        ("ngram 1=4", "", "the 1-grams should begin"),
        (ARPA, "mmap lm http", "KenLM's binary"),
        (ARPA, "Trie Language Model\0", "Sphinx's binary"),
        (ARPA, "// mine\npublic <a> = b;", "JSGF"),
        (ARPA, "path,text\na.wav,yes", "manifest"),
        (ARPA, "...\n", "has no words"),
    ],
)
def test_refused_languages(tmp_path, old, new, cause):
    (tmp_path / "a.lm").write_text(ARPA.replace(old, new))
    with pytest.raises(DataError, match=cause):
        read_language(tmp_path / "a.lm")


def test_real_arpa_files(data, tmp_path):
    folder = data / "formats/arpa/pocketsphinx"
    # <unk> is supplied where it is missing.
    sizes = {"100.lm.gz": (400, 1082, 1307), "turtle.lm": (92, 212, 177), "turtle.ug.lm": (92,)}
    for name, counts in sizes.items():
        ngram = read_arpa(folder / name)
        assert ngram.counts == counts
        write_arpa(ngram, tmp_path / "a.arpa")
        automaton, theirs = (
            Automaton.of(ngram.automaton().arrays()),
            needs.peer("kenlm").Model(f"{tmp_path}/a.arpa"),
        )
        for seed in range(20):
            words = random.Random(seed).choices(ngram.words, k=4)
            cost = -TEN * theirs.score(" ".join(words))
            assert sentence_cost(automaton, words) == pytest.approx(cost, abs=1e-4)
    flat = read_language(data / "an4/an4.lm")
    assert (len(flat.words), sentence_cost(flat, ["yes"])) == (104, pytest.approx(2 * 2.0253 * TEN))


def test_text_is_learnt_in_its_commonest_spelling(tmp_path):
    (tmp_path / "a.txt").write_text("The cat, I think.\n\n<s> the dog </s>\nI saw the CAT; i, cat!")
    assert set(read_language(tmp_path / "a.txt").words) == {
        "the",
        "cat",
        "I",
        "think",
        "dog",
        "saw",
    }


def test_a_loop():
    loop = Automaton.of(Automaton.loop(["a", "b", "a", "é"]).arrays())
    assert sentence_cost(loop, ["É", "a"]) == pytest.approx(3 * math.log(4))
    assert sentence_cost(loop, ["c"]) == math.inf


def test_damaged_automata():
    arrays = train_ngram([["a", "b"], ["b", "c"]]).automaton().arrays()
    for name, array in arrays.items():
        wrong = {"i": (-2, 99), "f": (np.nan, -np.inf), "u": (0,)}[array.dtype.kind]
        changed = [np.r_[array[:-1], value].astype(array.dtype) for value in wrong]
        for damaged in (*changed, array[:-1], array[None], array.astype(float), None):
            with pytest.raises(ValueError):  # noqa: PT011
                Automaton.of(arrays | {name: damaged})
    for name in ("language-word", "language-backoff"):
        with pytest.raises(ValueError, match="automaton"):
            Automaton.of(arrays | {name: arrays[name][::-1]})


def test_the_lm_command(cli, tmp_path):
    (tmp_path / "a.csv").write_text("path,text\n1.wav,A b.\n2.wav,a\n3.wav,\n")
    (tmp_path / "b.txt").write_text("a b\na z\n")
    done = cli("lm", "a.csv", "--order", 2, "--out", "a.arpa", "--json", cwd=tmp_path)
    (made,) = done.json
    assert (made["words"], made["ngrams"], made["path"]) == (2, [5, 4], str(tmp_path / "a.arpa"))
    assert made["training"]["perplexity"] == pytest.approx(1.795, abs=0.001)
    done = cli("lm", "a.arpa", "--test", "b.txt", cwd=tmp_path)
    assert done.out.endswith("on the test text: 2 sentences, 4 words, 1 of them unknown.\n")
    for name, options in [("b.txt", {"order": 0}), ("a.arpa", {"order": 2})]:
        with pytest.raises(UsageError, match="order"):
            lipwise.language_model(tmp_path / name, **options)
    with pytest.raises(UsageError, match="also read"):
        lipwise.language_model(tmp_path / "b.txt", tmp_path / "b.txt")


def test_rescoring(tmp_path):
    rescorer = Rescorer(needs.language_model())
    sentences = ["it is hard to recognise speech", "it is heart two recognise speech", ""]
    right, wrong, empty, shouted = rescorer.costs([*sentences, sentences[0].upper()])
    assert 0 < empty < right < wrong - 5
    assert [shouted, *rescorer.costs(sentences[1:2])] == pytest.approx([right, wrong], abs=1e-3)
    assert rescorer.costs([]).shape == (0,)
    with pytest.raises(ModelError, match="cannot be loaded"):
        Rescorer(tmp_path)


def test_rescoring_text_longer_than_the_model_sees(tmp_path):
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(needs.language_model())
    tokenizer.save_pretrained(tmp_path)
    config = transformers.GPT2Config(n_positions=8, n_embd=2, n_layer=1, n_head=1)
    model = transformers.GPT2LMHeadModel(config)
    torch.nn.init.zeros_(model.lm_head.weight)  # so every token is as likely as the next
    model.save_pretrained(tmp_path)
    costs = Rescorer(tmp_path).costs([" a" * n for n in (6, 7, 30)])
    assert costs / math.log(config.vocab_size) == pytest.approx([7, 8, 31], rel=1e-5)


def test_rescoring_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UsageError, match=r'pip install "\.\[pretrained\]"'):
        Rescorer("distilbert/distilgpt2")
