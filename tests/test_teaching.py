"""Teaching and reading with the drawn talker and a synthetic voice."""

import json
import re
import shutil
import zipfile
from urllib.parse import unquote

import numpy as np
import pytest
from clips import WORDS, pictures, save
from voices import RATE, say, spaced, write

import lipwise
from lipwise import LipwiseError
from lipwise.corpora import Record
from lipwise.demo import Take, film
from lipwise.presets import BUNDLED, BUNDLED_FOLDER
from lipwise.streams import senses

SPOKEN = ("lemon", "sail", "water", "мир")
SOUNDS = {"мир": "miru"}


def record(path, word, seed=0, **voice):
    return write(path, spaced([say(SOUNDS.get(word, word), seed, **voice)])[0])


def folder_of(root, words, takes=1):
    for word in words:
        for take in range(takes):
            record(root / word / f"{take}.wav", word, take)
    return root


@pytest.fixture(scope="module")
def spoken(tmp_path_factory):
    return folder_of(tmp_path_factory.mktemp("spoken"), SPOKEN, takes=3)


@pytest.fixture(scope="module")
def by_voice(spoken):
    return lipwise.teach(spoken)


@pytest.fixture(scope="module")
def by_lips(talker):
    return lipwise.teach([Record(talker / "train" / word / "0.mp4", word) for word in WORDS])


def test_one_example_each_by_lips(by_lips, talker, tmp_path):
    assert (by_lips.stream, by_lips.labels) == ("lips", WORDS)
    assert by_lips.evaluate(talker / "test").accuracy.share == 1
    film("i am so cold", tmp_path / "untaught.mp4")
    reading = by_lips.read(tmp_path / "untaught.mp4")
    assert (reading.text, reading.unknown[0].reason) == (None, "poor fit")
    forced = by_lips.read(tmp_path / "untaught.mp4", closed=True)
    assert forced.text in WORDS
    assert forced.score < 0.5


@pytest.mark.parametrize("average", [False, True])
def test_by_voice(spoken, tmp_path, average):
    model = lipwise.teach(spoken, average=average)
    assert model.stream == "voice"
    for word in (*SPOKEN, "kuno"):
        reading = model.read(record(tmp_path / "new.wav", word, seed=9, letter_seconds=0.12))
        assert reading.text == (word if word in SPOKEN else None)


def test_a_single_example_of_a_single_word_still_knows_what_it_is_not(tmp_path):
    model = lipwise.teach(folder_of(tmp_path / "one", ["water"]))
    answers = [
        model.read(record(tmp_path / f"{w}.wav", w, 5)).text for w in ("water", "lemon", "sail")
    ]
    assert answers == ["water", None, None]


def test_the_stillness_round_an_example_is_trimmed(tmp_path):
    sound = say("water")
    for name, gap in (("tight", 0.01), ("loose", 20)):
        write(tmp_path / "words" / "water" / f"{name}.wav", spaced([sound], gap)[0])
    frames = [each["frames"] for each in lipwise.teach(tmp_path / "words").description["examples"]]
    np.testing.assert_allclose(frames, 50 * len(sound) / RATE, atol=7)


@pytest.mark.parametrize("gap", [0.7, 0.02])
def test_a_long_recording_gives_each_word_its_times(by_voice, tmp_path, gap):
    said = ["water", "sail", "lemon", "sail", "water"]
    sound, times = spaced([say(word, seed) for seed, word in enumerate(said, 20)], gap)
    reading = by_voice.read(write(tmp_path / "long.wav", sound))
    assert reading.text == " ".join(said)
    np.testing.assert_allclose([(word.start, word.end) for word in reading.words], times, atol=0.12)


def test_a_long_video_lists_the_untaught_phrase_too(by_lips, tmp_path):
    times = film(["water", "i am so cold", "help me"], tmp_path / "long.mp4", Take(pause=0.9))
    reading = by_lips.read(tmp_path / "long.mp4")
    assert reading.text == "water help me"
    found = sorted((word.start, word.end) for word in (*reading.words, *reading.unknown))
    np.testing.assert_allclose(found, times, atol=0.3)


def test_nothing_said_is_never_a_confident_word(by_lips, by_voice, clip, tmp_path):
    frames, rng = pictures(clip), np.random.default_rng(0)
    cases = [
        (by_lips, save(tmp_path / "still.mp4", frames[:1] * 40), "still mouth"),
        (by_lips, save(tmp_path / "two.mp4", frames[14:20:5]), "too short"),
        (by_voice, write(tmp_path / "zeros.wav", np.zeros(RATE)), "silence"),
        (by_voice, write(tmp_path / "hiss.wav", rng.normal(0, 0.1, 3 * RATE)), "silence"),
        (by_voice, write(tmp_path / "blip.wav", say("water")[2000:2400]), "too short"),
    ]
    for model, path, reason in cases:
        reading = model.read(path)
        assert (reading.text, reading.unknown[0].reason) == (None, reason)
        assert model.read(path, closed=True).score == 0


def test_the_wrong_stream_is_a_clear_error(by_lips, by_voice, clip, spoken):
    with pytest.raises(LipwiseError, match="has no sound"):
        by_voice.read(clip)
    with pytest.raises(LipwiseError, match="has no picture"):
        by_lips.read(spoken / "sail" / "0.wav")
    with pytest.raises(lipwise.errors.UsageError, match="reads lips, not voice"):
        by_lips.read(clip, use="voice")
    for name in ("lips-encoder", BUNDLED_FOLDER / "lips-encoder.lipwise"):
        with pytest.raises(LipwiseError, match="knows no words"):
            lipwise.load(name)


def test_both_leans_on_whichever_stream_is_reliable(tmp_path):
    def talking(name, mouthed, spoken, noise=1e-4, seed=0):
        ((start, end),) = film(mouthed, tmp_path / "silent.mp4", Take(speed=1 + seed / 20))
        sound = say(spoken, seed, letter_seconds=(end - start) / len(spoken))
        return write(
            tmp_path / name, spaced([sound], start, noise)[0], video=tmp_path / "silent.mp4"
        )

    # "bail" and "mail" look the same.
    for word in ("bail", "mail", "water", "yes"):
        talking(f"words/{word}/0.mkv", word, word.replace("b", "k"))
    model = lipwise.teach(tmp_path / "words", use="both")
    assert model.read(talking("a.mkv", "bail", "kail", seed=1)).text == "bail"
    assert model.read(talking("b.mkv", "bail", "mail", seed=1)).text == "mail"
    drowned = talking("c.mkv", "water", "yes", noise=0.5, seed=1)
    assert model.read(drowned).text == "water"
    assert model.read(drowned, use="voice").text is None
    assert model.read(tmp_path / "silent.mp4").text == "water"
    assert model.read(record(tmp_path / "d.wav", "mail", letter_seconds=0.16)).text == "mail"


@pytest.mark.parametrize("average", [False, True])
def test_both_finds_words_in_a_run_with_either_stream_alone(talker, tmp_path, average):
    for word in ("water", "yes", "help me"):
        sound = spaced([say(word, letter_seconds=0.14)], 0.4)[0]
        write(tmp_path / "words" / word / "0.mkv", sound, video=talker / "train" / word / "0.mp4")
    model = lipwise.teach(tmp_path / "words", use="both", average=average)
    film(["water", "help me", "water"], tmp_path / "run.mp4", Take(pause=0.1))
    assert model.read(tmp_path / "run.mp4").text == "water help me water"
    run = spaced([say(word, 4, letter_seconds=0.14) for word in ("yes", "water", "yes")], 0.05)[0]
    assert model.read(write(tmp_path / "run.wav", run)).text == "yes water yes"
    write(tmp_path / "muted/no/0.mkv", np.zeros(RATE), video=talker / "train" / "no" / "0.mp4")
    with pytest.raises(LipwiseError, match="no example of 'no'"):
        lipwise.teach(tmp_path / "muted", use="both")


def test_a_knock_is_no_part_of_an_example_and_repeats_are_refused(tmp_path):
    word = say("water")
    knock = np.random.default_rng(0).normal(0, 0.3, 900) * np.exp(-np.arange(900) / 200)
    write(tmp_path / "water" / "knock.wav", spaced([word, knock], 0.6)[0])
    write(tmp_path / "water" / "thrice.wav", spaced([word] * 3, 1.5)[0])
    notes = []
    (example,) = lipwise.teach(tmp_path, progress=notes.append).description["examples"]
    assert example["frames"] == pytest.approx(50 * len(word) / RATE, abs=7)
    assert any("thrice.wav: holds 3 separate" in each.note for each in notes)


def test_closed_reads_every_word_of_a_run(by_voice, tmp_path):
    said = ["water", "sail", "lemon", "water"]
    other_voice = [say(word, 3, pitch=200, throat=1.12) for word in said]
    path = write(tmp_path / "run.wav", spaced(other_voice, 0.1)[0])
    assert by_voice.read(path, closed=True).text == " ".join(said)


def test_examples_of_one_name_are_both_kept_and_never_confused(tmp_path):
    model = tmp_path / "m.lipwise"
    lipwise.teach(folder_of(tmp_path / "monday", ["water", "sail"]), model)
    record(tmp_path / "tuesday" / "water" / "0.wav", "water", seed=5)
    examples = lipwise.teach(tmp_path / "tuesday" / "water", model, add=True).description[
        "examples"
    ]
    assert [each["source"] for each in examples] == ["sail/0.wav", "water/0.wav", "water/0.wav~2"]
    with pytest.raises(LipwiseError, match="several examples"):
        lipwise.forget(model, examples=["tuesday/water/0.wav"])
    assert lipwise.forget(model, examples=["water/0.wav~2"]).description["examples"] == examples[:2]


def test_speakers(cli, tmp_path):
    voices = {"low": {"pitch": 95, "throat": 0.9}, "high": {"pitch": 210, "throat": 1.15}}
    for part, seed in (("teach", 0), ("test", 1)):
        rows = [
            f"{record(tmp_path / f'{part}-{n}.wav', 'lemon', seed, **v)},lemon,{n}"
            for n, v in voices.items()
        ]
        (tmp_path / f"{part}.csv").write_text("\n".join(["path,text,speaker", *rows]))
    model = tmp_path / "who.lipwise"
    assert (
        "2 speakers"
        in cli("teach", tmp_path / "teach.csv", "--out", model, "--label", "speaker").out
    )
    assert lipwise.load(model).evaluate(tmp_path / "test.csv").accuracy.share == 1
    (tmp_path / "none.csv").write_text("path,text\ntest-low.wav,lemon")
    with pytest.raises(LipwiseError, match="has no speaker"):
        lipwise.teach(tmp_path / "none.csv", label="speaker")


def test_faces_are_told_apart_by_their_looks(talker, tmp_path):
    for seed, part in enumerate(("teach", "test")):
        frames = pictures(talker / "train" / "water" / f"{seed}.mp4")
        (tmp_path / part / "plain").mkdir(parents=True)
        (tmp_path / part / "pale lips").mkdir()
        save(tmp_path / part / "plain" / "0.mp4", frames)
        lips = [(f[..., 0] > 1.6 * f[..., 1])[..., None] for f in frames]
        paled = [np.where(m, f[..., :1], f) for m, f in zip(lips, frames, strict=True)]
        save(tmp_path / part / "pale lips" / "0.mp4", paled)
    model = lipwise.teach(tmp_path / "teach", label="speaker")
    assert model.evaluate(tmp_path / "test", closed=True).accuracy.share == 1


def test_advice_names_alike_words_and_the_odd_example(cli, spoken, by_voice, tmp_path):
    clean = by_voice.description["review"]
    assert (clean["expected_accuracy"], clean["too_alike"], clean["odd_ones"]) == (1, [], [])
    words = shutil.copytree(spoken, tmp_path / "words")
    for seed in (5, 6, 7):
        record(words / "sale" / f"{seed}.wav", "sail", seed)
    record(words / "water" / "slip.wav", "lemon", 8)
    done = cli("teach", words, "--out", tmp_path / "m.lipwise", without=["torch"])
    assert '"sail" and "sale" sound too alike' in done.out
    assert 'water/slip.wav is the odd one out of "water", and more like "lemon"' in done.out
    assert done.out.count("too alike") == done.out.count("odd one") == 1
    assert 50 < int(re.search(r"about (\d+)%", done.out)[1]) < 95


def test_alike_words_are_found_from_one_example_each(tmp_path):
    words = folder_of(tmp_path / "words", SPOKEN)
    clear = lipwise.teach(words).description["review"]
    record(words / "sale" / "0.wav", "sail", 3)
    muddled = lipwise.teach(words).description["review"]
    assert (clear["too_alike"], muddled["too_alike"]) == ([], [["sail", "sale"]])
    assert clear["expected_accuracy"] > 0.95 > 0.85 > muddled["expected_accuracy"]


def test_adding_and_forgetting(cli, spoken, tmp_path):
    model, fresh = tmp_path / "m.lipwise", record(tmp_path / "new.wav", "kuno", 7)
    assert cli("teach", spoken, "--out", model).code == 0  # BLAS rounds by its number of threads
    before = model.read_bytes()
    for _ in range(2):  # the second time changes nothing
        done = cli("teach", folder_of(tmp_path / "more", ["kuno"], 2), "--out", model, "--add")
        assert "5 words from 14 examples" in done.out
    assert lipwise.load(model).read(fresh).text == "kuno"
    assert "kuno/1.wav" in cli("show", model).out
    assert "13 examples" in cli("forget", model, "--example", tmp_path / "more/kuno/1.wav").out
    assert cli("forget", model, "nothing").code == cli("forget", model, *SPOKEN, "kuno").code == 2
    assert cli("forget", model, "Kuno").code == 0
    assert model.read_bytes() == before
    with pytest.raises(LipwiseError, match="taught with --use voice"):
        lipwise.teach(spoken, model, add=True, use="lips")


def test_teaching_over_a_model_never_loses_its_examples(spoken, tmp_path):
    model, previous = tmp_path / "m.lipwise", tmp_path / "m.previous.lipwise"
    lipwise.teach(spoken, model)
    lipwise.teach(spoken, model)
    assert not previous.exists()
    lipwise.teach(folder_of(tmp_path / "other", ["kuno"]), model)
    assert (lipwise.load(model).labels, lipwise.load(previous).labels) == (("kuno",), SPOKEN)


def test_bad_examples_are_listed_and_skipped(cli, spoken, tmp_path):
    words, model = shutil.copytree(spoken, tmp_path / "words"), tmp_path / "m.lipwise"
    write(words / "sail" / "quiet.wav", np.zeros(RATE))
    (words / "sail" / "broken.wav").write_text("not sound")
    shutil.copy(words / "sail" / "0.wav", words / "sail" / "again.wav")
    done = cli("teach", words, "--out", model, "--json")
    assert (done.code, len(done.json[0]["examples"])) == (0, 12)
    assert all(name in done.err for name in ("quiet.wav", "broken.wav", "again.wav"))
    write(words / "hush" / "0.wav", np.zeros(RATE))
    before, done = model.read_bytes(), cli("teach", words, "--out", model)
    assert (done.code, model.read_bytes()) == (1, before)
    assert "no example of 'hush'" in done.err


def test_a_model_outlives_the_bundled_encoder(by_voice, spoken, tmp_path, monkeypatch):
    by_voice.save(model := tmp_path / "m.lipwise")
    wanted = by_voice.read(fresh := record(tmp_path / "new.wav", "sail", 7))
    monkeypatch.setattr(senses, "BUNDLED_FOLDER", tmp_path / "gone")
    senses.bundled_encoder.cache_clear()
    assert lipwise.load(model).read(fresh) == wanted
    more = lipwise.teach(folder_of(tmp_path / "more", ["kuno"]), model, add=True)
    assert more.read(fresh).text == "sail"
    with zipfile.ZipFile(model) as archive:
        assert str(spoken.parent) not in archive.read("model.json").decode()


@pytest.mark.parametrize(
    "change",
    [
        lambda about: about["examples"].pop(),
        lambda about: about["examples"][0].update(frames=-3),
        lambda about: about["scale"].update(usual=0),
        lambda about: about["encoders"]["voice"].update(stride=0),
        lambda about: about["encoders"]["voice"]["tuning"].update(slope=-1),
        lambda about: about["encoders"]["voice"]["preprocessing"].update(bands=80),
        lambda about: about.update(stream="both"),
    ],
)
def test_a_damaged_model_is_refused(by_voice, tmp_path, change):
    by_voice.save(tmp_path / "good.lipwise")
    with (
        zipfile.ZipFile(tmp_path / "good.lipwise") as good,
        zipfile.ZipFile(tmp_path / "bad", "w") as bad,
    ):
        change(about := json.loads(good.read("model.json")))
        for name in good.namelist():
            bad.writestr(name, json.dumps(about) if name == "model.json" else good.read(name))
    with pytest.raises(lipwise.errors.ModelError):
        lipwise.load(tmp_path / "bad")


def test_bundled_models_are_small_and_listed_with_their_true_size():
    assert {path.stem for path in BUNDLED_FOLDER.iterdir()} == set(BUNDLED)
    for name, listed in BUNDLED.items():
        assert (BUNDLED_FOLDER / f"{name}.lipwise").stat().st_size < 3e6
        with zipfile.ZipFile(BUNDLED_FOLDER / f"{name}.lipwise") as archive:
            about = json.loads(archive.read("model.json"))
        about = about.get("text", about)  # an encoder has a size for each graph
        assert (listed.parameters, listed.macs) == (about["parameters"], about["macs"])


def test_demo(cli, tmp_path):
    done = cli("demo", cwd=tmp_path, without=["torch", "onnx"])
    assert done.code == 0
    assert "drawn" in done.out
    assert "5 of 5 right" in done.out
    page = (tmp_path / "lipwise-demo" / "index.html").read_text(encoding="utf-8")
    assert "talker is drawn" in page
    assert page.count("data:image/png") == 10
    videos = re.findall(r'<video src="([^"]+)"', page)
    assert len(videos) == 18
    assert all((tmp_path / "lipwise-demo" / unquote(video)).exists() for video in videos)


def test_the_demo_leaves_other_files_alone(cli, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert cli("demo", "--out", tmp_path).code == 2
    assert (tmp_path / "index.html").read_text() == "mine"
