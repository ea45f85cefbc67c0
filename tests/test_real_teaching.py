"""Teaching with real people, none of whom the bundled encoders were trained on."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from draws import by_default, closed, draw, grouped
from voices import spaced, write

import lipwise
from lipwise.corpora import Record, records
from lipwise.media.audio import samples

SENTENCE = "bin green at a six now"


def by_speaker(manifest):
    return list(grouped(records(manifest), lambda record: record.speaker).values())


def test_lips(data):
    people = by_speaker(data / "grid" / "words-others-test.csv")
    last_two = [[r for k, r in enumerate(pool) if k % 6 >= 4] for pool in people]
    rng = np.random.default_rng(0)
    assert closed([draw(pool, 1, rng) for pool in last_two * 3])[0] > 0.75


def test_an_unseen_language(data):
    pool, rng = by_speaker(data / "arabic-commands" / "all.csv")[0], np.random.default_rng(0)
    assert closed([draw(pool, 1, rng)])[0] > 0.95
    assert min(by_default([draw(pool, 3, rng, half=True)])) > 0.85


def test_digits_in_a_long_recording(data, tmp_path):
    pool = by_speaker(data / "digits" / "train.csv")[1]
    trial = draw(pool, 3, np.random.default_rng(0))
    said = trial.tests[::23]
    sound, times = spaced([np.concatenate(list(samples(r.path, 16_000))) for r in said], gap=0.5)
    reading = lipwise.teach(trial.examples).read(write(tmp_path / "long.wav", sound), closed=True)
    assert [word.text for word in reading.words] == [record.text for record in said]
    middles = [(word.start + word.end) / 2 for word in reading.words]
    assert ((times[:, 0] < middles) & (middles < times[:, 1])).all()


@pytest.mark.parametrize("use", ["lips", "voice", "both"])
def test_files_as_saved(data, use):
    clips = data / "grid" / "s1"
    others = [Record(r.path, r.text) for r in records(data / "grid" / "sentences-val.csv")[:4]]
    model = lipwise.teach([Record(clips / "bgaa6n.mp4", SENTENCE), *others], use=use)
    needs = {"no-audio.mp4": "lips", "frames": "lips", "voice-only.m4a": "voice"}
    needs |= dict.fromkeys(("no-face.mp4", "cut-short.mp4", "mouth-only.mp4"))
    for reading in model.read_all(sorted((data / "as-saved").iterdir())):
        stream = needs.get(reading.path.name, use)
        readable = stream and use in (stream, "both")
        assert (reading.text, bool(reading.error)) == (
            (SENTENCE, False) if readable else (None, True)
        ), reading


def test_the_recipes_make_encoders_that_teach_can_use(data, tmp_path):
    command = ["-m", "recipes", data, "--out", tmp_path, "--steps", 2, "--rows", 6]
    subprocess.run([sys.executable, *map(str, command)], check=True, cwd=Path(__file__).parents[1])
    examples = records(data / "grid" / "sentences-val.csv")[:3]
    model = lipwise.teach(examples, use="both", encoders=list(tmp_path.glob("*-encoder.lipwise")))
    assert model.evaluate(examples).accuracy.share == 1
