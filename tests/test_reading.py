"""Reading and scoring with a model trained on the drawn talker."""

import numpy as np
import pytest
from clips import WORDS, pictures, save
from PIL import Image

import lipwise
from lipwise.demo import Take, film
from lipwise.errors import DataError, MediaError
from lipwise.metrics.accuracy import accuracy
from lipwise.recognizers.calibration import calibrate
from lipwise.recognizers.classifier import Evidence


def test_three_lines(model, clip):
    reading = lipwise.load(model.path).read(clip)
    assert reading.text == "water"
    scores = [candidate.score for candidate in reading.words[0].candidates]
    assert scores == sorted(scores, reverse=True)
    assert scores[0] == reading.score > 0.6
    assert sum(scores) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("pause", [0.5, 4])
def test_still_mouth_is_unknown_unless_closed(pause, model, tmp_path):
    film("", tmp_path / "a.mp4", Take(pause=pause, sway=10))
    reading = model.read(tmp_path / "a.mp4")
    assert (reading.text, reading.words, reading.unknown[0].reason) == (None, (), "still mouth")
    assert model.read(tmp_path / "a.mp4", closed=True).text in WORDS


@pytest.mark.parametrize("word", ["thank you", "pain"])
def test_untaught_word_is_unknown_unless_closed(word, model, tmp_path):
    film(word, tmp_path / "a.mp4")
    reading = model.read(tmp_path / "a.mp4")
    assert (reading.text, reading.unknown[0].reason) == (None, "poor fit")
    assert model.read(tmp_path / "a.mp4", closed=True).text in WORDS


def test_long_video_is_cut_into_timed_words(model, tmp_path):
    said = ["yes", "water", "thank you", "no", "no", "help me"]
    times = film(said, tmp_path / "a.mp4", Take(pause=0.8, sway=5, rate=30))
    reading = model.read(tmp_path / "a.mp4")
    assert reading.text == "yes water no no help me"
    found = sorted((word.start, word.end) for word in reading.words + reading.unknown)
    np.testing.assert_allclose(found, times, atol=0.2)
    assert model.read(tmp_path / "a.mp4", *times[1]).text == "water"
    assert model.read(tmp_path / "a.mp4", start=times[3][0] - 0.3).text == "no no help me"


def test_two_words_in_a_clip_no_longer_than_the_examples(model, tmp_path):
    film(["yes", "no"], tmp_path / "a.mp4", Take(pause=0.6))
    assert model.description["manner"]["longest"] > 2.6 * 25
    assert model.read(tmp_path / "a.mp4").text == "yes no"


def test_mirrored_and_cropped_video(model, clip, tmp_path):
    mirrored = save(tmp_path / "a.mp4", [frame[:, ::-1] for frame in pictures(clip)])
    assert model.read(mirrored).text == "water"
    assert model.read(lipwise.crop(clip, tmp_path)[0].video, cropped=True).text == "water"


@pytest.mark.parametrize(("start", "end"), [(0.8, 0.8), (0.81, 0.82), (0, 0.01)])
def test_a_span_covers_at_least_one_frame(start, end, model, clip):
    (word,) = model.read(clip, start, end, closed=True).words
    assert word.end - word.start == pytest.approx(0.04, abs=0.002)


@pytest.mark.parametrize(
    ("start", "end", "cause"),
    [(0.5, 9, "past its end"), (60, None, "past its end"), (1, 0.5, "backwards")],
)
def test_impossible_span(start, end, cause, model, clip):
    with pytest.raises(MediaError, match=f"0.mp4.*{cause}"):
        model.read(clip, start, end)


def test_span_without_a_face(model, clip, tmp_path):
    frames = pictures(clip)
    path = save(tmp_path / "a.mp4", [frames[0] * 0] * 50 + frames)
    reading = model.read(path)
    assert reading.text == "water"
    assert [(gap.start, gap.end, gap.reason) for gap in reading.unknown] == [(0, 2, "no face")]
    for end in (1.2, 2.1):
        with pytest.raises(MediaError, match="no face is in view"):
            model.read(path, 0.2, end)


def test_read_takes_one_clip(model, talker):
    with pytest.raises(DataError, match="read_all"):
        model.read(talker / "test")


def test_evaluation(model, talker, tmp_path):
    rows = [f"{talker}/test/{word}/0.mp4,{word.upper()},first" for word in WORDS]
    rows += [f"{talker}/test/no/1.mp4,yes,second", f"{talker}/test/no/1.mp4,$\\frac$,second"]
    (tmp_path / "list.csv").write_text(
        "\n".join(["path,text,speaker", *rows, "gone.mp4,no,second"])
    )
    result = model.evaluate(tmp_path / "list.csv", picture=tmp_path / "confusions.png")
    assert (result.accuracy.right, result.accuracy.total) == (4, 7)
    assert {name: each.right for name, each in result.speakers.items()} == {"first": 4, "second": 0}
    assert (result.words["yes"].right, result.words["yes"].total) == (1, 2)
    assert result.confusions["yes", "no"] == 1
    assert "list.csv, line 8" in result.errors[0]
    assert Image.open(tmp_path / "confusions.png").width > 400


def test_wilson_interval():
    """The worked example of Newcombe (1998)."""
    result = accuracy([True] * 81 + [False] * 182)
    assert (result.low, result.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_calibration_recovers_planted_values():
    rng = np.random.default_rng(0)
    scores = rng.normal(0, 2, (3000, 8))
    lengths = rng.normal(0, 5, scores.shape)
    truth = ((scores + 0.3 * lengths) / 2.5 + rng.gumbel(size=scores.shape)).argmax(1)
    found = calibrate([Evidence(*rows, 0.9) for rows in zip(scores, lengths, strict=True)], truth)
    assert (found.temperature, found.length_weight) == pytest.approx((2.5, 0.3), rel=0.08)
