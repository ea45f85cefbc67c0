"""Sentences on real recordings: the bundled model, and an HMM-GMM on AN4."""

from pathlib import Path

import numpy as np
import pytest

import lipwise
from lipwise.corpora import records

SAID = "bin green at a six now"


@pytest.fixture(scope="module")
def grid():
    return lipwise.load("grid")


def test_grid_opens_by_name_and_says_what_it_reads(grid, clip):
    assert (grid.stream, len(grid.labels)) == ("lips", 51)
    assert "cannot read" in grid.description["summary"]
    assert len(grid.read(clip, closed=True).words) == 6


def test_grid_reads_and_times_its_sentences(grid, data):
    found = records(data / "grid" / "sentences-val.csv")[:12]
    assert grid.evaluate(found).edits.wer.rate < 0.12
    theirs = [(word.start, word.end) for word in records(data / "grid" / "words-val.csv")[:72]]
    ours = [(word.start, word.end) for reading in grid.align_all(found) for word in reading.words]
    assert (np.abs(np.subtract(ours, theirs)) < 0.061).mean() > 0.85


def test_grid_reads_a_clip_however_it_was_saved(grid, data, cli):
    saved = data / "as-saved"
    done = cli(
        "read",
        data / "grid/s1/bgaa6n.mp4",
        *saved.iterdir(),
        "--model",
        "grid",
        "--json",
    )
    original, *others = done.json
    assert sum(a == b for a, b in zip(original["text"].split(), SAID.split(), strict=True)) >= 5
    refused = {"no-face.mp4", "cut-short.mp4", "voice-only.m4a", "mouth-only.mp4"}
    for line in others:
        name = Path(line["path"]).name
        assert ("error" in line) == (name in refused), name
        for word, first in zip(line["words"], original["words"], strict=name not in refused):
            assert word["text"] in [c["text"] for c in first["candidates"] if c["score"] > 0.25], (
                name
            )
            assert abs(word["start"] - first["start"]) < 0.1, name


def test_an_hmm_learns_an4_from_a_fifth_of_it(data, tmp_path):
    found = records(data / "an4" / "train.csv")
    held = sorted({record.speaker for record in found})[::15]
    train, test = ([r for r in found if (r.speaker in held) == side] for side in (False, True))
    options = {"task": "sentences", "acoustic": "hmm", "lexicon": data / "an4" / "an4.dic"}
    model = lipwise.train(train[::4], tmp_path / "m.lipwise", **options)
    assert model.description["states"] > 3 + 3 * 33  # some contexts have their own
    assert model.evaluate(test).edits.wer.rate < 0.2
