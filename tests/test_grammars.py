"""JSGF grammars."""

import itertools
import math
import random
import re

import pytest
from walking import sentence_cost

from lipwise.errors import DataError
from lipwise.language.automaton import Automaton
from lipwise.language.jsgf import read_grammar


@pytest.fixture
def grammar(tmp_path):
    def read(rules):
        text = f"#JSGF V1.0 UTF-8 en;\ngrammar my.own;\n{rules}"
        (tmp_path / "a.gram").write_bytes(text.encode())
        return Automaton.of(read_grammar(tmp_path / "a.gram").arrays())

    return read


def test_slots_give_a_chain(grammar):
    automaton = grammar(
        """public <s> = <command> <colour> (at | by | in | with) <letter> <digit> <adverb>;
        <command> = bin | lay | place | set;  <colour> = blue | green | red | white;
        <letter> = a | b | c;  <digit> = one | two;  <adverb> = again | now | please | soon;"""
    )
    assert (len(automaton.final), len(automaton.word)) == (7, 21)
    words = ["set", "red", "by", "b", "two", "now"]
    assert sentence_cost(automaton, words) == pytest.approx(math.log(4**4 * 6))
    assert sentence_cost(automaton, words[:-1]) == math.inf


@pytest.mark.parametrize(
    ("rules", "chances"),
    [
        ("public <s> = /3/ a | /1f/ b | /0/ c;", {"a": 0.75, "b": 0.25, "c": 0}),
        ("public <s> = a; public <t> = b; <u> = c;", {"a": 0.5, "b": 0.5, "c": 0}),
        ("public <s> = a [b];", {"a": 0.5, "a b": 0.5, "b": 0}),
        ("public <s> = a b*;", {"a": 0.5, "a b b": 0.125, "a b a b": 0}),
        ("public <s> = (a b)+;", {"": 0, "a b a b": 0.25}),
        ('public <s> = "New York" {a \\} b} /* c */ "a;\\"b" // d\n;', {'New York a;"b': 1}),
        ("public <s> = a <NULL> | b <VOID>;", {"a": 0.5, "b": 0}),
        ("public <s> = a | b <own.t>; <t> = c <my.own.s> <NULL>;", {"b c b c a": 0.125}),
        ("public <s> = ([a] | <NULL>)* public;", {"public": 0.5, "a public": 1 / 16}),
    ],
)
def test_probabilities(grammar, rules, chances):
    automaton = grammar(rules)
    found = {s: math.exp(-sentence_cost(automaton, s.split())) for s in chances}
    assert found == pytest.approx(chances)


def test_random_grammars_accept_what_regular_expressions_do(grammar):
    rng = random.Random(1)
    forms = {"{} {}": "{}{}", "({} | {})": "(?:{}|{})", "[{}]": "(?:{})?"}
    forms |= {"({})*": "(?:{})*", "({})+": "(?:{})+"}

    def draw(depth, leaves):
        if not depth:
            return rng.choice(leaves)
        parts = zip(draw(depth - 1, leaves), draw(rng.randrange(depth), leaves), strict=True)
        form = rng.choice(list(forms.items()))
        return tuple(each.format(*own) for each, own in zip(form, parts, strict=True))

    for _ in range(60):
        inner, pattern = draw(2, [("a", "a"), ("b", "b")])
        outer, pattern = draw(3, [("a", "a"), ("b", "b"), ("<t>", pattern)])
        automaton = grammar(f"public <s> = {outer}; <t> = {inner};")
        for words in (s for n in range(5) for s in itertools.product("ab", repeat=n)):
            fits = bool(re.fullmatch(pattern, "".join(words)))
            assert (sentence_cost(automaton, words) < math.inf) == fits, (outer, inner, words)


def test_it_is_compact(grammar):
    words = " | ".join(f"w{n}" for n in range(20_000))
    loop = grammar(f"public <s> = <word>*; <word> = {words};")
    assert (len(loop.final), len(loop.word)) == (1, 20_000)
    shared = grammar("public <s> = a x y | b x y | c d <VOID>;")
    assert (len(shared.final), shared.words) == (4, ("a", "b", "x", "y"))


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ("import <other.*>;", "line 3: imports"),
        ("public <s> = a;\n<t> = <u>;", "line 4: <u> is not defined"),
        ("public <s> = a;\n<s> = b;", "line 4: <s> is already defined"),
        ("public <s> = a |\n<s> b;", "line 4: <s> is used within itself"),
        ("public <s> = c | a <t> b;\n<t> = <s>;", "line 4: <s> is used within itself"),
        ("public <s> = a <s>;", "no sentence"),
        ("<s> = a;", "no public rule"),
        ("public <s> = a\npublic <t> = b;", "line 4: .* the ; that ends <s>, from line 3"),
        ("public <s> = (a | b;", r"the \) that closes"),
        ("public <s> = a | | b;", "needs a word"),
        ("public <s> = a {tag;", "unmatched '{'"),
        ("public <s> = /2/ a | b;", "every alternative or none"),
        ("public <s> = /-2/ a | /1/ b;", "no weight"),
        ("public <s> = " + "(" * 99 + "a" + ")" * 99 + ";", "nest more than 50"),
        ("public <s> = a" + "*" * 5000 + ";", "too many"),
        (
            "public <30> = <29>; <0> = a;"
            + "".join(f"<{n + 1}> = <{n}> <{n}>;" for n in range(29)),
            "steps to write out",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_refused_grammars(grammar, rules, cause, monkeypatch):
    monkeypatch.setattr("lipwise.language.jsgf.MAX_STEPS", 10_000)
    with pytest.raises(DataError, match=cause):
        grammar(rules)
