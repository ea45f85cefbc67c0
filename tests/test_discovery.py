"""Discovering words in a synthetic voice, in silent video, and in real digits."""

import csv
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import voices
from discovery import recordings, strings

import lipwise
from lipwise.corpora import Record, records
from lipwise.errors import DataError, UsageError

WORDS = ("sami", "tulo", "kera", "fiwu", "pon")


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    """Strings of words with no pauses, as files and as one uncut recording, with the true words."""
    folder, rng = tmp_path_factory.mktemp("spoken"), np.random.default_rng(0)
    takes = {
        word: [voices.say(word, seed, letter_seconds=0.08) for seed in range(4)] for word in WORDS
    }
    sounds, cut, whole = [], [], []
    for number in range(30):
        said = rng.choice(WORDS, 5).tolist()
        parts = [takes[word][rng.integers(4)] for word in said]
        sounds.append(voices.spaced([np.concatenate(parts)], 0.3)[0])
        path = voices.write(folder / "cut" / f"{number}.wav", sounds[-1])
        times = 0.3 + np.cumsum([0, *map(len, parts)]) / voices.RATE
        cut += map(Record, [path] * 5, said, times[:-1], times[1:])
        times += sum(map(len, sounds[:-1])) / voices.RATE
        whole += map(Record, [folder / "uncut.wav"] * 5, said, times[:-1], times[1:])
    voices.write(folder / "uncut.wav", np.concatenate(sounds))
    return folder, cut, whole


def figure(found, name):
    return next(each.value for each in found.figures if each.name == name)


@pytest.mark.parametrize("method", ["kmeans", "gibbs", "bigram"])
def test_the_words_are_found(spoken, method):
    folder, words, _ = spoken
    found = lipwise.discover(folder / "cut", method=method, truth=words)
    assert figure(found, "WER (one-to-one)") < 0.15
    sizes = np.bincount([token.cluster for token in found.tokens])
    assert sizes.all()
    assert (np.diff(sizes) <= 0).all()
    assert all(a.start < a.end <= b.start for a, b in pairwise(found.tokens) if a.path == b.path)


def test_an_uncut_recording_is_split_at_its_pauses(spoken):
    folder, _, words = spoken
    found = lipwise.discover(folder / "uncut.wav", truth=words)
    assert figure(found, "WER (one-to-one)") < 0.15
    pauses = [(a.end + b.start) / 2 for a, b in pairwise(words) if b.start - a.end > 0.5]
    assert not any(token.start < at < token.end for token in found.tokens for at in pauses)


def test_spans_keep_the_recordings_clock_and_labels_are_not_read(spoken):
    folder, _, words = spoken
    span = Record(folder / "uncut.wav", start=words[50].start - 0.2, end=words[-1].end + 0.2)
    found = lipwise.discover(span, truth=words)
    assert found.tokens[0].start == pytest.approx(words[50].start, abs=0.06)
    assert figure(found, "WER (many-to-one)") < 0.2
    assert lipwise.discover(replace(span, text="sami")).tokens == found.tokens


@pytest.mark.parametrize("method", ["kmeans", "terms"])
def test_rows_that_overlap_are_heard_once(spoken, method):
    folder, _, words = spoken
    whole = Record(folder / "uncut.wav")
    early, late = replace(whole, end=words[92].end), replace(whole, start=words[72].start)
    alone = lipwise.discover(whole, method=method).tokens
    assert lipwise.discover([early, whole, late, whole], method=method).tokens == alone
    tokens = lipwise.discover([early, late], method=method).tokens
    assert all(a.end <= b.start for a, b in pairwise(tokens))
    assert len(tokens) == pytest.approx(len(alone), rel=0.2)


@pytest.mark.parametrize("polish", [True, False])
@pytest.mark.parametrize("clusters", [1, 3, 25, 5000])
def test_the_number_of_clusters_is_kept_to(spoken, clusters, polish):
    tokens = lipwise.discover(spoken[0] / "cut", clusters=clusters, polish=polish).tokens
    assert min(clusters, 20) * 0.8 <= len({token.cluster for token in tokens}) <= clusters


def test_other_features_and_terms(spoken):
    folder, words, _ = spoken
    assert figure(lipwise.discover(folder / "cut", features="mfcc", truth=words), "purity") > 0.8
    found = lipwise.discover(folder / "cut", method="terms", truth=words)
    assert 0.3 < figure(found, "coverage") < 1


def test_a_word_list_with_few_takes(tmp_path):
    said = [*WORDS, *WORDS[::-1], "moyale", "pon"]
    sound, _ = voices.spaced([voices.say(word, seed) for seed, word in enumerate(said)])
    tokens = lipwise.discover(voices.write(tmp_path / "list.wav", sound)).tokens
    pairs = {(word, token.cluster) for word, token in zip(said, tokens, strict=True)}
    assert len(pairs) == len({token.cluster for token in tokens}) == len(set(said))


def test_silent_video(talker):
    found = lipwise.discover(talker / "train", truth=talker / "train")
    assert figure(found, "WER (many-to-one)") < 0.25


@pytest.mark.parametrize("method", ["kmeans", "bigram"])
@pytest.mark.parametrize("word", ["a", "sami"])
def test_one_short_word(tmp_path, word, method):
    sound, ((start, end),) = voices.spaced([voices.say(word)])
    tokens = lipwise.discover(voices.write(tmp_path / "one.wav", sound), method=method).tokens
    assert (tokens[0].start, tokens[-1].end) == pytest.approx((start, end), abs=0.06)


def test_refusals(tmp_path):
    silence = voices.write(tmp_path / "silence.wav", np.zeros(32_000))
    hiss = voices.write(tmp_path / "hiss.wav", np.random.default_rng(0).normal(0, 0.01, 64_000))
    with pytest.raises(DataError, match=r"silence\.wav: nothing is said"):
        lipwise.discover([silence, hiss], tmp_path / "out")
    with pytest.raises(DataError, match="does not exist"):
        lipwise.discover(tmp_path / "absent.wav")
    with pytest.raises(DataError, match="no recording"):
        lipwise.discover([])
    for wrong in ({"method": "magic"}, {"clusters": 0}, {"method": "terms", "sweeps": 2}):
        with pytest.raises(UsageError):
            lipwise.discover(silence, **wrong)


def test_from_the_command_line_to_a_taught_model(cli, spoken, tmp_path):
    folder, words, _ = spoken
    (broken := tmp_path / "broken.wav").write_text("no sound")
    out = tmp_path / "found"
    done = cli("discover", folder / "cut", broken, "--out", out, "--json", without=["torch"])
    *tokens, failure = done.json
    assert (done.code, failure["path"], failure["cluster"]) == (1, str(broken), None)
    assert len(list(out.glob("tiers/**/*.TextGrid"))) == len(list(out.glob("tiers/**/*.eaf"))) == 30

    def said(token):
        middle = (token["start"] + token["end"]) / 2
        return next(
            w.text for w in words if str(w.path) == token["path"] and w.start < middle < w.end
        )

    with (out / "names.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    for row in rows[: len(WORDS)]:
        own = [token for token in tokens if token["cluster"] == int(row[0])]
        row[2] = said(max(own, key=lambda token: token["score"]))
    with (out / "names.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    model = lipwise.teach(out, tmp_path / "words.lipwise")
    fresh = voices.spaced([voices.say("kera", 99, letter_seconds=0.08)])[0]
    assert model.read(voices.write(tmp_path / "new.wav", fresh), closed=True).text == "kera"


def test_real_digits_of_six_speakers(data, tmp_path):
    words = strings(records(data / "digits" / "train.csv")[::4], tmp_path)
    assert figure(lipwise.discover(recordings(words), truth=words), "WER (one-to-one)") < 0.3
