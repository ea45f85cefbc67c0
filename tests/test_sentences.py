"""Training, reading, aligning and scoring sentences, with a synthetic voice and a drawn talker."""

import csv
import json
import zipfile
from functools import cache
from types import SimpleNamespace

import needs
import numpy as np
import pytest
import voices

import lipwise
from lipwise import modelfile
from lipwise.corpora import Record, records
from lipwise.demo import Take, film
from lipwise.errors import DataError, MediaError, ModelError, UsageError

WORDS = ["Anna", "sees", "water", "milk", "no", "you", "for", "some"]
# The phones are not the letters, and "salt" is never said in training.
LEXICON = "".join(
    f"{word.upper()}  {' '.join(f'/{letter}' for letter in word.lower())}\n"
    for word in [*WORDS, "salt"]
)


@cache
def _said(word, take):
    return voices.say(word.lower(), take, pitch=110 + 15 * take)


def speak(path, words, seed=0, gap=0.08):
    """Returns the time of each word."""
    rng = np.random.default_rng(seed)
    sound, times = voices.spaced([_said(word, rng.integers(5)) for word in words], gap)
    quiet = rng.normal(0, 1e-4, voices.RATE // 4)
    voices.write(path, np.concatenate([quiet, sound, quiet]))
    return times + 0.25


def sentences(count, seed):
    rng = np.random.default_rng(seed)
    return [list(rng.choice(WORDS, rng.integers(3, 6))) for _ in range(count)]


def manifest(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "text"), *rows])
    return path


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = tmp_path_factory.mktemp("sentences")
    (root / "words.dict").write_text(LEXICON)
    found = {"root": root, "lexicon": root / "words.dict"}
    for name, count in (("train", 40), ("test", 6)):
        rows = []
        for number, words in enumerate(sentences(count, count)):
            found["times"] = speak(root / f"{name}{number}.wav", words, number + count)
            rows.append((f"{name}{number}.wav", " ".join(words) + "."))
        found |= {name: manifest(root / f"{name}.csv", rows), "words": words}
    return SimpleNamespace(**found, clip=root / "test5.wav", text=" ".join(words))


def train(corpus, name, data=None, **options):
    out = corpus.root / f"{name}.lipwise"
    return lipwise.train(data or corpus.train, out, task="sentences", **options)


@pytest.fixture(scope="module")
def hmm(corpus):
    return train(corpus, "hmm", acoustic="hmm", lexicon=corpus.lexicon)


def edges(reading):
    return np.array([(word.start, word.end) for word in reading.words])


def test_reads_new_sentences_with_times_and_confidences(hmm, corpus):
    assert hmm.evaluate(corpus.test).edits.wer.rate == 0
    reading = hmm.read(corpus.clip)
    assert reading.text == corpus.text
    assert np.abs(edges(reading) - corpus.times).max() < 0.06
    assert all(word.score > 0.9 and word.candidates[0].text == word.text for word in reading.words)
    part = hmm.read(corpus.clip, corpus.times[1, 0] - 0.04, corpus.times[2, 1] + 0.04)
    assert part.text.split() == corpus.words[1:3]


@pytest.mark.parametrize(
    ("acoustic", "units"), [("hmm", "letters"), ("hmm", "words"), ("hybrid", None), ("ctc", None)]
)
def test_every_acoustic_model_and_unit(acoustic, units, corpus):
    quick = {"epochs": 16, "arch": "sentences-voice batch=12 width=48 dilations=1,2 roughness=0.2"}
    options = {"units": units} if units else quick
    model = train(corpus, f"{acoustic}-{units}", acoustic=acoustic, **options)
    assert (model.description["acoustic"], model.description["units"]) == (
        acoustic,
        units or "letters",
    )
    assert model.evaluate(corpus.test).edits.wer.rate < 0.1
    apart = np.abs(edges(model.align(corpus.clip, corpus.text)) - corpus.times)
    assert apart.max() < (0.3 if acoustic == "ctc" else 0.08)


def test_the_default_keeps_whichever_reads_better(corpus):
    notes = []
    model = train(corpus, "default", epochs=1, progress=notes.append)
    assert model.description["acoustic"] == "hmm"
    assert any("Kept the HMM-GMM" in each.note for each in notes)


def test_the_default_trains_no_network_that_there_is_no_time_to_judge(corpus, monkeypatch):
    monkeypatch.setattr("lipwise.jobs.training.acoustics._JUDGING", 1e9)
    notes = []
    train(corpus, "hurried", records(corpus.train)[:4], minutes=5, progress=notes.append)
    assert any("no time left for a network" in each.note for each in notes)


def test_the_command_line_without_pytorch(corpus, cli, tmp_path):
    def run(*arguments):
        return cli(*arguments, without=["torch"], cwd=tmp_path)

    done = run("train", corpus.train, "--task", "sentences", "--out", "m.lipwise")
    assert "8 words, hmm over letters" in done.out
    assert "WER 0.0% on" in done.out
    model = ("--model", "m.lipwise")
    (line,) = run("read", corpus.clip, *model, "--nbest", 3, "--json").json
    assert line["text"] == line["alternatives"][0]["text"] == corpus.text
    assert f"\n{corpus.text}\n" in run("read", corpus.clip, *model, "--format", "srt").out

    rows = [(corpus.clip, "water " + corpus.text), ("absent.wav", "no milk")]
    done = run("eval", manifest(tmp_path / "e.csv", rows), *model, "--json")
    (scores,) = done.json
    assert (done.code, scores["wer"]) == (1, pytest.approx(3 / (3 + len(corpus.words))))
    assert {each["said"] for each in scores["deletions"]} == {"water", "no", "milk"}

    (tmp_path / "said.txt").write_text(corpus.text.upper().replace(" ", ",\n"))
    done = run("align", corpus.clip, *model, "--text", "said.txt", "--out", "t.TextGrid", "--json")
    assert [phone["text"] for phone in done.json[0]["words"][0]["phones"]] == list(
        corpus.words[0].lower()
    )
    assert f'"{corpus.words[0].upper()},"' in (tmp_path / "t.TextGrid").read_text()
    assert run("read", corpus.test, *model, "--format", "vtt").code == 2


def test_a_grammar_or_language_model_decides_what_is_read(hmm, corpus, tmp_path):
    speak(tmp_path / "salt.wav", ["no", "salt", "for", "Anna"])
    (tmp_path / "g.jsgf").write_text(
        "#JSGF V1.0;\ngrammar g;\npublic <s> = no (milk|salt) for ANNA;"
    )
    strict = lipwise.load(hmm.path, grammar=tmp_path / "g.jsgf")
    assert strict.read(tmp_path / "salt.wav").text == "no salt for Anna"
    assert [each.reason for each in strict.read(corpus.clip).unknown] == ["poor fit"]
    assert strict.read(corpus.clip, closed=True).text.startswith("no ")

    (tmp_path / "text.txt").write_text("know salt for anna\nyou sees zebra\n")
    (tmp_path / "more.dict").write_text("know /n /o\nzebra /z /e\n")
    notes = []
    options = {"lm": tmp_path / "text.txt", "lexicon": tmp_path / "more.dict"}
    other = lipwise.load(hmm.path, **options, progress=notes.append)
    assert other.read(tmp_path / "salt.wav").text == "know salt for Anna"
    assert "'zebra' has the phone '/z', which the model lacks" in notes[0].note


def test_a_neural_language_model_settles_homophones(hmm, tmp_path):
    speak(tmp_path / "a.wav", ["some", "water", "for", "you"])
    (tmp_path / "more.dict").write_text("four /f /o /r\newe /y /o /u\n")
    (tmp_path / "g.jsgf").write_text(
        "grammar g; public <s> = some water (/3/four|/2/for) (/3/ewe|/2/you);"
    )
    options = {"lexicon": tmp_path / "more.dict", "grammar": tmp_path / "g.jsgf"}
    plain = lipwise.load(hmm.path, **options).read(tmp_path / "a.wav", nbest=9)
    assert plain.text == "some water four ewe"
    assert [each.score for each in plain.alternatives] == [0.36, 0.24, 0.24, 0.16]
    wiser = lipwise.load(hmm.path, **options, rescore=needs.language_model())
    assert wiser.read(tmp_path / "a.wav").text == "some water for you"


def test_a_long_recording_and_a_live_one_are_read_between_pauses(hmm, tmp_path):
    said = sentences(5, 1)
    parts = [voices.spaced([_said(word, 1) for word in words], 0.08)[0] for words in said]
    sound, _ = voices.spaced(parts, 2)
    reading = hmm.read(voices.write(tmp_path / "long.wav", sound), nbest=2)
    assert reading.text == reading.alternatives[0].text == " ".join(map(" ".join, said))
    listener = hmm.listen()
    heard = listener.push_sound(sound, voices.RATE) + listener.finish()
    assert [each.text.split() for each in heard] == said
    silent = hmm.read(voices.write(tmp_path / "silent.wav", np.zeros(20_000)))
    assert (silent.text, silent.unknown[0].reason) == (None, "silence")


def test_aligning_marks_where_the_transcript_is_wrong(hmm, tmp_path):
    said = ["Anna", "sees", "some", "water", "for", "you"]
    times = speak(clip := tmp_path / "a.wav", said)

    def doubts(text):
        reading = hmm.align(clip, text)
        assert [word.text for word in reading.words] == text.split()
        assert np.abs(edges(reading)[[0, -1]] - times[[0, -1]]).max() < 0.06
        return [(each.text, each.reason, (each.start + each.end) / 2) for each in reading.doubtful]

    middle = pytest.approx(times[3].mean(), abs=0.1)
    assert doubts(" ".join(said)) == []
    assert doubts("Anna sees some for you") == [(None, "not in the transcript", middle)]
    assert doubts("Anna sees some milk for you") == [("milk", "poor fit", middle)]
    assert doubts("Anna sees some 1984 for you") == [("1984", "poor fit", middle)]
    ((text, _, _),) = doubts("Anna sees some water milk for you")
    assert text == "milk"


def test_aligning_a_long_recording_with_passages_missing_on_both_sides(hmm, tmp_path):
    rng = np.random.default_rng(0)
    said, never = (list(rng.choice(WORDS, count)) for count in (480, 450))
    times = speak(tmp_path / "long.wav", said)
    written = [*said[:100], *said[190:300], *never, *said[300:]]
    reading = hmm.align(tmp_path / "long.wav", " ".join(written))
    assert [word.text for word in reading.words] == written
    found = np.delete(edges(reading), slice(210, 660), 0)
    assert (np.abs(found - np.delete(times, slice(100, 190), 0)).max(1) < 0.06).mean() > 0.95
    assert (np.diff(edges(reading).ravel()) >= 0).all()
    assert sum(word.reason == "not said" for word in reading.words[210:660]) > 430
    unwritten = sum(each.end - each.start for each in reading.doubtful if not each.text)
    assert unwritten == pytest.approx(times[189, 1] - times[100, 0], rel=0.15)


def test_aligning_across_long_pauses(hmm, tmp_path):
    said = sentences(4, 2)
    parts = [voices.spaced([_said(word, 1) for word in words], 0.08) for words in said]
    sound, starts = voices.spaced([sound for sound, _ in parts], 25)
    sound += np.random.default_rng(0).normal(0, 1e-4, len(sound))
    reading = hmm.align(voices.write(tmp_path / "a.wav", sound), " ".join(map(" ".join, said)))
    times = np.vstack([own + start for (_, own), (start, _) in zip(parts, starts, strict=True)])
    assert np.abs(edges(reading) - times).max() < 0.1
    assert all(each.text for each in reading.doubtful)


def test_rows_that_cannot_be_used_are_named(hmm, corpus, tmp_path):
    (tmp_path / "l.dict").write_text(LEXICON + "zebra /z /e\n")
    rows = [(corpus.clip, "water " * 99), (corpus.clip, "no zebra"), (corpus.clip, "zebra")]
    rows, notes = manifest(tmp_path / "m.csv", [*rows, (corpus.clip, "")]), []
    model = lipwise.load(hmm.path, lexicon=tmp_path / "l.dict")
    long, partly, wholly, empty = model.align_all(rows, progress=notes.append)
    assert "m.csv, line 2" in long.error
    assert "too long for its recording" in long.error
    assert (partly.error, partly.words[1].score) == (None, 0)
    assert any("line 3" in n.note and "the phone '/z'" in n.note for n in notes)
    assert "line 4" in wholly.error
    assert "the phone '/z'" in wholly.error
    assert "no transcript" in empty.error

    notes.clear()
    few = records(corpus.train)[:4] + records(rows)[:1]
    options = {"acoustic": "hmm", "lexicon": tmp_path / "l.dict", "progress": notes.append}
    small = train(corpus, "few", few, val=records(rows)[1:2] + few[:1], **options)
    skipped = [each.note for each in notes if each.notice]
    assert "line 2" in skipped[0]
    assert "too long" in skipped[0]
    assert "line 3" in skipped[1]
    assert "'/z'" in skipped[1]
    assert small.read(few[1].path).text + "." == few[1].text


def test_one_sentence_is_enough_to_align_it(corpus):
    model = train(corpus, "one", Record(corpus.clip, corpus.text), acoustic="hmm")
    assert "validation" not in model.description
    assert model.read(corpus.clip).text == corpus.text
    assert not model.align(corpus.clip, corpus.text).doubtful


def test_a_corpus_of_one_word_or_one_frame(corpus):
    speak(clip := corpus.root / "word.wav", ["water"])
    model = train(corpus, "word", Record(clip, "water"), acoustic="hmm", units="words")
    assert not model.align(clip, "water").doubtful
    assert train(corpus, "frame", Record(clip, "a", 0.4, 0.44), acoustic="hmm").labels == ("a",)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "words", "units": "letters"}, "is for sentences"),
        ({"acoustic": "hmm", "epochs": 3}, "is for networks"),
        ({"acoustic": "gmm"}, "try hmm"),
        ({"units": "phones"}, "need a lexicon"),
        ({"lm": "a", "grammar": "b"}, "give one of them"),
    ],
)
def test_wrong_usage(options, cause, corpus, tmp_path):
    with pytest.raises(UsageError, match=cause):
        lipwise.train(corpus.train, tmp_path / "m.lipwise", **{"task": "sentences"} | options)


def test_a_language_of_no_sayable_word_is_refused(hmm, tmp_path):
    (tmp_path / "text.txt").write_text("1 2 3\n")
    with pytest.raises(DataError, match="none of the words"):
        lipwise.load(hmm.path, lm=tmp_path / "text.txt")


def test_a_damaged_model_is_refused_or_harmless(hmm, corpus, tmp_path):
    content, rng = modelfile.load(hmm.path), np.random.default_rng(0)
    for name, array in content.arrays.items():
        wild = array.copy()
        wild.flat[rng.integers(array.size)] = np.nan if array.dtype.kind == "f" else 127
        for changed in (wild, array[:-1], array[::-1], array[None]):
            damaged = modelfile.ModelFile(content.description, {}, content.arrays | {name: changed})
            try:
                lipwise.Model(None, damaged).read(corpus.clip, 0.3, 0.7)
            except (ModelError, MediaError):
                continue
    with zipfile.ZipFile(hmm.path) as archive:
        assert json.loads(archive.read("model.json"))["labels"] == sorted(WORDS, key=str.lower)


def test_taught_words_and_phones_are_read_in_strings(tmp_path):
    for word in ("water", "milk", "no", "some"):
        for take in range(2):
            voices.write(
                tmp_path / "w" / word / f"{take}.wav", voices.spaced([_said(word, take)])[0]
            )
    lipwise.teach(tmp_path / "w", tmp_path / "w.lipwise")
    said = ["no", "water", "some", "milk", "milk"]
    times = speak(tmp_path / "s.wav", said, gap=0)
    (tmp_path / "g.jsgf").write_text("grammar g; public <s> = ((no | some) (water | milk)+)+;")
    reading = lipwise.load(tmp_path / "w.lipwise", grammar=tmp_path / "g.jsgf").read(
        tmp_path / "s.wav"
    )
    assert reading.text.split() == said
    assert np.abs(edges(reading) - times).max() < 0.1

    for letter in "aiosm":
        sound = voices.say(letter, letter_seconds=0.18)
        voices.write(tmp_path / "p" / letter / "0.wav", voices.spaced([sound])[0])
    lipwise.teach(tmp_path / "p", tmp_path / "p.lipwise")
    (tmp_path / "l.dict").write_text("Sam S A M\nmiso M I S O\namis A M I S\n")
    sound, _ = voices.spaced([voices.say(w, letter_seconds=0.18) for w in ("miso", "sam")], 0.2)
    model = lipwise.load(tmp_path / "p.lipwise", lexicon=tmp_path / "l.dict")
    assert model.read(voices.write(tmp_path / "t.wav", sound)).text == "miso Sam"


def test_lips_and_both(tmp_path):
    rng, rows = np.random.default_rng(0), []
    for number in range(11):
        words = list(rng.permutation(["water", "milk", "no", "you"])[:3])
        silent = tmp_path / "silent" / f"{number}.mp4"
        times = film(words, silent, Take(pause=0.25, size=(224, 224)))
        sound = rng.normal(0, 1e-4, int((times[-1][1] + 0.25) * voices.RATE))
        for word, (start, end) in zip(words, times, strict=True):
            own = voices.say(word, number, letter_seconds=(end - start - 0.1) / len(word))
            sound[int((start + 0.05) * voices.RATE) :][: len(own)] += own
        voices.write(tmp_path / f"{number}.mkv", sound, video=silent)
        rows.append((silent, tmp_path / f"{number}.mkv", " ".join(words)))
    *rows, (silent, voiced, text) = rows

    def trained(column, use, acoustic="hmm", **options):
        found = [Record(row[column], row[2]) for row in rows]
        return lipwise.train(
            found, tmp_path / "m.lipwise", task="sentences", acoustic=acoustic, use=use, **options
        )

    for column, guide in enumerate(["lips", "voice"]):
        model = trained(column, None)
        assert (model.stream, model.description["training"]["aligned_by"]) == ("lips", guide)
        assert model.read(silent, closed=True).text == text
    notes, mixed = [], [Record(row[number > 0], row[2]) for number, row in enumerate(rows[:3])]
    train(SimpleNamespace(root=tmp_path), "mixed", mixed, acoustic="hmm", progress=notes.append)
    assert any("0.mp4 has no sound" in each.note for each in notes)
    both = trained(1, "both")
    assert {both.read(voiced, use=use, closed=True).text for use in (None, "voice", "lips")} == {
        text
    }
    assert both.read(silent, closed=True).text == text

    arch = "sentences-both batch=8 width=32 dilations=1,2 babble=none roughness=0 mixup=0"
    hybrid = trained(1, "both", "hybrid", arch=arch, epochs=40)
    assert hybrid.description["blend"] > 0
    assert {hybrid.read(clip, closed=True).text for clip in (voiced, silent)} == {text}
