"""Every parser of text gives a result or a `LipwiseError`, quickly and in little memory."""

import gzip
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_formats import FILES, eaf, short_grid, tree

from lipwise import presets
from lipwise.annotations import elan, textgrid
from lipwise.annotations.tiers import Document, Interval, Link, Tier
from lipwise.corpora import records
from lipwise.corpora.pictures import Weights, read_captioned
from lipwise.errors import LipwiseError
from lipwise.language import read_language
from lipwise.language.jsgf import read_grammar
from lipwise.language.keywords import read_stop_words
from lipwise.language.lexicon import read_lexicon


def as_data(path):
    for job in ("words", "sentences"):
        assert all(r.path.is_absolute() for r in records(path, **{job: True}))


def in_folder(path):
    as_data(path.parent)


def extended(module):
    def read(path):
        as_data(path)
        tiers = (Tier("hits", (Interval(1, 2, "x"),)),)
        module.extend(path, Document(tiers, (Link(path.with_suffix(".wav")),)))

    return read


ARPA = (
    "\\data\\\nngram 1=3\nngram 2=1\n\n\\1-grams:\n-99 <s> -0.3\n-0.5 </s>\n-0.5 thé -0.2\n\n"
    "\\2-grams:\n-0.2 <s> thé\n\n\\end\\\n"
)
GRAMMAR = (
    '#JSGF V1.0;\ngrammar a;\npublic <a> = [b] (/3/ c | /1/ d) <e>+ {f};\n<e> = "g h" | i <e>;'
)
TOML = 'preset = "lean"\n[architecture]\ndilations = [1, 2]\ncausal = true\n[recipe]\nrate = 1e-3\n'
KALDI = {"wav.scp": "a a.wav\nb cat a |\n", "segments": "u a 0.5 1\n", "text": "u thé\n"}
NAMED = {
    "tokens.csv": "path,start,end,cluster,score\na.wav,0,1,7,0.5\n",
    "names.csv": "cluster,name\n7,thé\n",
}
# The name of a file, a sound content, what reads it, and the files beside it.
PARSERS = {
    **{name: (content, as_data, {}) for name, content in FILES.items()},
    "a.TextGrid": (FILES["a.TextGrid"], extended(textgrid), {}),
    "a.eaf": (FILES["a.eaf"], extended(elan), {}),
    "list.csv": ('path,start,end,text\na.wav,0.5,1:01,"a, b"\nc\\d,,00:02:00,\'07\n', as_data, {}),
    "pictures.csv": ("image,text\na.jpg,green tea\n", read_captioned, {}),
    "tags.csv": ("path,end,tea\na.wav,1,50%\n", lambda path: Weights(path, (), max), {}),
    "a.lab": ("Text: set thé\nConf: 4\n", in_folder, {}),
    "a.align": ("0 1000 sil\n1000 20000 bin\n", in_folder, {}),
    "1-2.trans.txt": ("a AN ABBEY\n", as_data, {}),
    "wav2capt.txt": ("a.wav a.jpg #0\n", in_folder, {}),
    **{name: (content, in_folder, KALDI) for name, content in KALDI.items()},
    **{name: (content, in_folder, NAMED) for name, content in NAMED.items()},
    "a.dict": (";;; note\nread R IY1 D # now\nread(2)\t0.5\tR EH1 D\n", read_lexicon, {}),
    "lexicon.csv": ('word;phones\n"thé";t e\nno;n o\n', read_lexicon, {}),
    "a.arpa": (ARPA, read_language, {}),
    "said.text": ("<s> It's 'so' </s>\n[noise] (yes),\n", read_language, {}),
    "a.gram": (GRAMMAR, read_grammar, {}),
    "stop.words": ("the, a\nof", read_stop_words, {}),
    "a.toml": (TOML, presets.design, {}),
}
PIECES = [
    *"\"'<>[]{}()/\\|*+-=.,:;#!%&?_ \t\r\n\0019aeé²٣\u0301\u2028\ufeff",
    *("1e99", "-1", "nan", "inf", "9" * 20, "../", "file:///", "%00", "-->", "/*", "<a>", "a."),
]
EDITS = st.tuples(st.floats(0, 1), st.integers(0, 9), st.lists(st.sampled_from(PIECES), max_size=4))


def parse(folder, name, content):
    _, read, beside = PARSERS[name]
    read(tree(folder / f"in {name}", {**beside, "a.wav": "", name: content}) / name)


def edited(text, edits):
    for place, cut, added in edits:
        at = int(place * len(text))
        text = text[:at] + "".join(added) + text[at + cut :]
    return text


@pytest.mark.parametrize("name", PARSERS)
def test_any_damage(name, tmp_path):
    @settings(derandomize=True, deadline=None, database=None, max_examples=25)
    @given(st.lists(EDITS, min_size=1, max_size=3))
    def check(edits):
        with suppress(LipwiseError):
            parse(tmp_path, name, edited(PARSERS[name][0], edits))

    parse(tmp_path, name, PARSERS[name][0])
    check()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.srt", "1:1" + "-" * 200_000),
        ("wav.scp", "a " + ":1[" * 100_000),
        ("wav.scp", "a " + "a/" * 10_000),
        ("a.dict", "".join(f"a {' '.join(str(k))} B\n" for k in range(20_000))),
        ("list.csv", "path,text\na.wav," + "'" * 100_000 + "1 a" * 100_000 + "x"),
        ("names.csv", "cluster;name\n1" + ",000" * 3000 + ";x"),
        ("a.toml", "width = " + "9" * 5000),
        ("a.toml", "width = " + "[" * 5000),
    ],
    ids=lambda value: value[:12],
)
def test_a_repeat_costs_no_more_than_its_length(name, content, tmp_path):
    started = time.process_time()
    with suppress(LipwiseError):
        parse(tmp_path, name, content)
    assert time.process_time() - started < 3


CAPPED = """
import resource, sys, time
from pathlib import Path
from test_parsers import PARSERS, LipwiseError

held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + (300 << 20),) * 2)
for path in map(Path, sys.argv[1:]):
    started = time.process_time()
    try:
        PARSERS[path.name.removesuffix(".gz")][1](path)
    except LipwiseError as error:
        print(time.process_time() - started, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_each_limit_refuses_quickly_in_300_mb(tmp_path):
    laughs = "".join(f'<!ENTITY e{k + 1} "{f"&e{k};" * 10}">' for k in range(9))
    doubling = "".join(f"<r{k}> = <r{k + 1}> <r{k + 1}>;" for k in range(40))
    chain = "".join(f"<r{k}> = <r{k + 1}> a;" for k in range(300))
    sizes = {"list.csv": 1024, "wav.scp": 1024, "a.eaf": 128, "a.TextGrid": 128, "a.srt": 128}
    sizes |= {"a.dict": 64, "said.text": 64, "a.arpa": 1024, "a.gram": 4}
    cases = [
        (name, megabytes, f"larger than {megabytes:,} MB") for name, megabytes in sizes.items()
    ]
    cases += [
        ("a.dict.gz", gzip.compress(b"a " * (1 << 19)) * 4096, "larger than 64 MB"),
        ("a.eaf", f'<!DOCTYPE a [<!ENTITY e0 "a">{laughs}]><a>&e9;</a>', "has a DOCTYPE"),
        ("a.eaf", eaf("<a>" * 5000 + "</a>" * 5000), "over 32 deep"),
        ("a.TextGrid", short_grid({k: [(k, k + 1, "a")] for k in range(501)}), "over 500 tiers"),
        ("a.TextGrid", short_grid({"a": []})[:-1] + "999999999", "is cut off"),
        ("a.arpa", ARPA.replace("1=3", "1=999999999999"), "the header says"),
        ("a.gram", "public <a> = " + "(" * 100_000, "more than 50 deep"),
        ("a.gram", "public <a> = a" + "*" * 1_000_000, "too many *"),
        ("a.gram", f"public {chain} <r300> = a;", "over 200 deep"),
        ("a.gram", f"public {doubling} <r40> = a;", "over 1,000,000 steps"),
        ("a.toml", 1, "larger than 64 KB"),
        ("a.toml", "a." * 30_000 + "a = 1", "over 200 dots"),
        ("a.toml", "dilations = [" + "1," * 10_000 + "]", "at most 64"),
    ]
    paths = []
    for number, (name, content, _) in enumerate(cases):
        sparse = isinstance(content, int)
        start = PARSERS[name][0] if sparse else content
        paths.append(tree(tmp_path / str(number), {name: start, "a.wav": ""}) / name)
        if sparse:
            os.truncate(paths[-1], (content << 20) + 1)
    command = [sys.executable, "-c", CAPPED, *paths]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parent)
    assert not done.stderr
    for (*_, cause), line in zip(cases, done.stdout.splitlines(), strict=True):
        assert cause in line
        assert float(line.split()[0]) < 10
