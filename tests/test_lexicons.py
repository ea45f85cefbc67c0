"""Words in text, lexicons, and pronunciations."""

import gzip
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lipwise
from lipwise import modelfile
from lipwise.errors import DataError, UsageError
from lipwise.language import text
from lipwise.language.lexicon import Lexicon, read_lexicon
from lipwise.language.pronouncer import Pronouncer
from lipwise.metrics.edits import word_errors
from lipwise.textfiles import text_of

SMALL = "cat K AE1 T\ncab K AE1 B\nbat B AE1 T\ntab T AE1 B\nat AE1 T\ntax T AE1 K S\nMr. M ER0\n"


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.dict").write_text(SMALL)
    return tmp_path / "small.dict"


@pytest.fixture(scope="module")
def cmudict(data):
    return read_lexicon(data / "formats/lexicon/cmudict/cmudict.dict")


def test_words_in_text():
    assert text.fold("STRAßE") == "strasse"
    assert text.fold("L\u2019E\u0301te\u0301") == "l'été"
    assert text.tokens("« Oui ! » dit-il , ( bas )") == ["« Oui ! »", "dit-il ,", "( bas )"]
    assert text.tokens(" … - ") == []
    assert text.tokens("<s> yes <unk> </s>") == ["yes", "<unk>"]
    typed = "'bout 'word', ma' \"don't\" end.' <noise>. {LG} [laughter] (aside) हैं। ¿qué? - $5"
    words = "'bout word ma' don't end <noise> {LG} [laughter] aside हैं qué $5"
    assert text.words_of(typed) == list(map(text.bare, text.tokens(typed))) == words.split()


def test_reading_text(tmp_path):
    packed = gzip.compress("\ufeffa é\r\nb\r".encode() + b" " * 2000)
    (tmp_path / "a.gz").write_bytes(packed)
    assert text_of(tmp_path / "a.gz").rstrip(" ") == "a é\nb\n"
    (tmp_path / "cut.gz").write_bytes(packed[:20])
    (tmp_path / "latin").write_bytes(b"a\n\xe9")
    causes = {"a.gz": "larger than", "cut.gz": "whole gzip", "latin": "line 2: is not UTF-8"}
    for name, cause in (causes | {"absent": "cannot be opened", ".": "folder"}).items():
        with pytest.raises(DataError, match=cause):
            text_of(tmp_path / name, 1000)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.dict", ";;; note\nRead  R IY1 D\nREAD(2)  R EH1 D # past\nread(3) R IY0 D\nA AH0\n"),
        ("a.txt", "# note\r\nRead\tr iy d\r\nread\tr\teh\td\r\n\r\na\tah"),
        ("a.txt", "Read 1.0 R IY D\nread 5e-02 R EH D\na 1 AH\n"),
        ("a.txt", "Read 1 R IY D\nread 1 R EH D\na 1 AH\n"),
        ("a.txt", "Read\t0.9\t0.1\t1\t1.1\tR IY D\nread 1\t0,1\t1\t1\tR EH D\na\tAH\n"),
        ("a.csv", '\ufeffMine,\nWord,Pronunciation\nRead,R IY D\n,\n"read","R EH D"\na,AH\n'),
        ("a.tsv", "phones\tgloss\tword\nR IY D\tto see\tRead\nR EH D\t\tread\nAH\tone\ta\n"),
        ("a.dic", "Read R IY D\t\n\tread R EH D\na   \tAH\n"),
        ("a.txt", "Read;R IY D;\nread; R EH D;\na;AH;\n"),
    ],
)
def test_forms_of_one_lexicon(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    entries = {"read": (("R", "IY", "D"), ("R", "EH", "D")), "a": (("AH",),)}
    lexicon = read_lexicon(tmp_path / name)
    assert (lexicon.entries, lexicon.spellings["read"]) == (entries, "Read")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no entries"),
        ("a AH\nb\n", "line 2: 'b' has no pronunciation"),
        ("a,AH\n,B IY\nc,S IY\n", "line 2: has no word"),
        ('a,AH\nb,"B IY\n', "line 2: .* quotation marks"),
        ("be,B IY,a verb\n", "line 1: has more than two columns"),
        ("be\tverb\tB IY\n", "line 1: has more than a word"),
        ("cat\tkæt\ndog\tdɒg\nhen\thɛn\nfox\tfɒks\n", "line 1: 'cat' has the one phone"),
        ("a\t0.5\tAH\nbe\tn/a\tB IY\n", "line 2: 'be n/a' is not a word and a probability"),
        ("a 1\nb 2\nc 3\nd 4\n", "no lexicon"),
    ],
)
def test_refused_lexicons(tmp_path, content, cause):
    (tmp_path / "a.txt").write_bytes(content.encode())
    with pytest.raises(DataError, match=cause):
        read_lexicon(tmp_path / "a.txt")


def test_real_lexicons(data, cmudict):
    assert len(cmudict.entries) == 126_052
    assert cmudict.entries["aalborg"][0] == ("AO", "L", "B", "AO", "R", "G")
    expected = {
        "cmudict.vp": (52, ";semi-colon", "S EH M IY K OW L AH N"),
        "english_us_mfa_reduced.dict": (199, "[laughter]", "spn"),
        "test_abstract.txt": (3, "wordc", "phonec"),
        "test_acoustic.txt": (44, "this", "DH IH S"),
        "test_basic.txt": (86, "i'm", "AY M IH"),
        "test_chinese_dict.txt": (102, "chu1fa1", "ch u1 f a1"),
        "test_extra_annotations.txt": (7, "{lg}", "laugh"),
        "test_frclitics.txt": (11, "m", "3 m"),
        "test_hindi.txt": (3, "हैं", "ɦ ɛ̃\u02d0"),
        "test_japanese.txt": (3, "はい", "h a i"),
        "test_mixed_format_dictionary.txt": (86, "corpus", "K AO R P AH S"),
        "test_tabbed_dictionary.txt": (86, "is", "IH Z"),
        "test_vietnamese_ipa.txt": (86, "độ c", "ɗ o˨˩ˀ s e˧˧"),
        "test_xsampa.txt": (385, "a5ia", "A 5 i A"),
        "turtle.dic": (89, "and", "AE N T"),
        "an4.dic": (101, "and", "AE N D"),
    }
    for path in [*(data / "formats/lexicon").glob("*/*"), data / "an4/an4.dic"]:
        if path.name in expected:
            size, word, phones = expected.pop(path.name)
            entries = read_lexicon(path).entries
            assert (len(entries), " ".join(entries[word][0])) == (size, phones), path
        elif path.name != "cmudict.dict":
            with pytest.raises(DataError, match=r", line \d+"):
                read_lexicon(path)
    assert not expected


def test_units(small):
    phones = Pronouncer("phones", read_lexicon(small))
    assert [phones.key(token) for token in ("Mr.", "Cat.", "« Tat »")] == ["mr.", "cat", "tat"]
    assert [phones.knows(key) for key in ("cat", "bax")] == [True, False]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(phones.pronounce, ["bax"] * 4)) == {(("B", "AE", "K", "S"),)}
    assert phones.pronounce("'cat") == (("K", "AE", "T"),)
    assert {phones.pronounce(key) for key in ("", "42", "кот", "<cat>", "a" * 101)} == {()}
    letters = Pronouncer("letters")
    assert letters.pronounce("l'é-t") == (("l", "e", "\u0301", "t"),)
    assert letters.pronounce("한") == (("\u1112", "\u1161", "\u11ab"),)
    assert (letters.pronounce("<noise>"), letters.pronounce("-")) == ((("<noise>",),), ())
    assert Pronouncer("words").pronounce("l'été") == (("l'été",),)
    for units in ("phones", "syllables"):
        with pytest.raises(UsageError):
            Pronouncer(units)


def test_a_lexicon_that_teaches_nothing():
    lexicon = Lexicon({"<unk>": (("spn",),), "w": (tuple("dablju"),)}, {"<unk>": "", "w": "w"})
    stored = Pronouncer.of("phones", Pronouncer("phones", lexicon).arrays())
    assert (stored.pronounce("ww"), stored.pronounce("<unk>")) == ((), (("spn",),))


def test_storing(small, tmp_path):
    fresh = Pronouncer("phones", read_lexicon(small))
    modelfile.save(modelfile.ModelFile({}, arrays=fresh.arrays()), tmp_path / "m")
    arrays = modelfile.load(tmp_path / "m").arrays
    assert all(name.startswith("lexicon-") for name in arrays)
    stored = Pronouncer.of("phones", arrays | {"other": np.zeros(1)})
    assert stored.lexicon == fresh.lexicon
    assert stored.pronounce("bax") == fresh.pronounce("bax")
    assert Pronouncer.of("phones", stored.arrays()).knows("mr.")
    assert not Pronouncer.of("letters", Pronouncer("letters").arrays()).knows("cat")
    for name, array in arrays.items():
        for damaged in (array[:-1], array + 1):
            with pytest.raises(ValueError, match="damaged"):
                Pronouncer.of("phones", arrays | {name: damaged})


@pytest.mark.parametrize(("size", "most"), [(50, 0.42), (5000, 0.15)])
def test_guesses_on_held_out_words(cmudict, size, most):
    words = sorted(cmudict.entries, key=lambda word: zlib.crc32(word.encode()))
    taught = {word: cmudict.entries[word] for word in words[-size:]}
    pronouncer = Pronouncer("phones", Lexicon(taught, cmudict.spellings))
    pairs = [(cmudict.entries[w][0], pronouncer.pronounce(w)[0]) for w in words[:200]]
    errors = sum(word_errors(*pair) for pair in pairs)
    assert errors / sum(len(right) for right, _ in pairs) < most


def test_pronounce(small, cli):
    assert [each.guessed for each in lipwise.pronounce("Cat, bax", small)] == [False, True]
    done = cli("pronounce", "CAT", "bax", "42", "--lexicon", small)
    assert (done.code, done.out) == (1, "CAT  K AE T\nbax  B AE K S  (a guess)\n")
    assert "'42': is not in" in done.err
    done = cli("pronounce", "at", "--lexicon", small, "--json")
    assert done.json == [{"word": "at", "phones": [["AE", "T"]], "guessed": False}]


def test_a_compound_is_said_as_its_parts():
    lexicon = Lexicon({"x": (("EH", "K", "S"),), "a": (("EY",), ("AH",))}, {"x": "x", "a": "a"})
    said = Pronouncer("phones", lexicon).pronounce("x-a\u2014x")
    assert [" ".join(each) for each in said] == ["EH K S EY EH K S", "EH K S AH EH K S"]
