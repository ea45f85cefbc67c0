"""Files that lipwise 0.1.0 wrote. Every later version must open them and give these answers."""

import shutil
import wave

import numpy as np
import pytest
from PIL import Image, ImageDraw
from samples import STORED, WORDS, spoken

import lipwise
from lipwise.corpora import Record
from lipwise.demo import Take, film
from lipwise.web.books import Books
from lipwise.web.shelf import Shelf


@pytest.fixture(scope="module")
def mouthed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mouthed")
    for word in WORDS:
        film(word, folder / f"{word}.mp4", Take())
    return folder


@pytest.mark.parametrize("name", ["words", "templates-lips"])
def test_words_by_lips(name, mouthed):
    model = lipwise.load(STORED / f"{name}.lipwise")
    assert model.labels == WORDS
    assert tuple(model.read(mouthed / f"{word}.mp4", closed=True).text for word in WORDS) == WORDS


def test_taught_words_are_read_added_to_and_forgotten(tmp_path):
    path = shutil.copy(STORED / "templates-voice.lipwise", tmp_path)
    assert tuple(lipwise.load(path).read(spoken(tmp_path, word)).text for word in WORDS) == WORDS
    lipwise.teach([Record(spoken(tmp_path, "music"), "music")], path, add=True)
    model = lipwise.forget(path, "no")
    assert model.labels == ("music", "water", "yes")
    assert model.read(spoken(tmp_path, "music", 80)).text == "music"


def test_an_encoder_teaches(tmp_path):
    takes = [Record(spoken(tmp_path, word), word) for word in WORDS]
    model = lipwise.teach(takes, encoders=[STORED / "encoder.lipwise"])
    assert model.read(spoken(tmp_path, "water", 80)).text == "water"


@pytest.mark.parametrize("acoustic", ["hmm", "hybrid", "ctc"])
def test_sentences(acoustic, tmp_path):
    model, text = lipwise.load(STORED / f"sentences-{acoustic}.lipwise"), "water no yes"
    clip = spoken(tmp_path, text)
    assert (model.description["acoustic"], model.read(clip).text) == (acoustic, text)
    middles = [(word.start + word.end) / 2 for word in model.align(clip, text).words]
    assert middles == pytest.approx([0.43, 0.95, 1.37], abs=0.2)


def test_keywords(tmp_path):
    model = lipwise.load(STORED / "keywords.lipwise")
    names, pictures = {"red": "sami", "green": "tulo", "blue": "kera"}, tmp_path / "pictures"
    pictures.mkdir()
    for colour in names:
        picture = Image.new("RGB", (56, 28), "white")
        ImageDraw.Draw(picture).ellipse((4, 4, 22, 22), colour)
        picture.save(pictures / f"{colour}.png")
    assert {c: model.read(spoken(tmp_path, name)).text for c, name in names.items()} == {
        colour: colour for colour in names
    }
    places = np.array(list(model.keyword_reader().see(sorted(pictures.iterdir()))))
    assert np.linalg.norm(places, axis=1) == pytest.approx([1, 1, 1], abs=1e-3)


def test_features(tmp_path):
    query, tape = spoken(tmp_path, "water"), spoken(tmp_path, "no water yes", 80)
    (hit,) = lipwise.search(query, tape, features=STORED / "features.lipwise", top=1)
    assert (hit.start, hit.end) == pytest.approx((0.52, 1.07), abs=0.15)


@pytest.mark.parametrize("exact", [False, True])
def test_an_index_is_searched_and_added_to(exact, tmp_path):
    folder, query = shutil.copytree(STORED / "index", tmp_path / "index"), spoken(tmp_path, "water")
    assert lipwise.Index(folder).lists
    hits = lipwise.search(query, folder, top=2, exact=exact)
    starts = {hit.path.name: hit.start for hit in hits}
    assert starts == pytest.approx({"a.wav": 1.02, "c.wav": 2.1}, abs=0.15)
    assert lipwise.index(spoken(tmp_path, "yes water", 80), folder).recordings == 4
    hits = lipwise.search(query, folder, top=3, exact=exact)
    assert {hit.path.name for hit in hits} == {"a.wav", "c.wav", "yes water80.wav"}


def test_a_phrase_book(tmp_path):
    shutil.copy(STORED / "books.sqlite", tmp_path)
    books = Books(Shelf(tmp_path))
    assert books.all() == [{"id": 1, "name": "Ward", "stream": "voice", "phrases": 4}]
    phrases = {each["text"]: each for each in books.describe(1)["phrases"]}
    counts = {text: len(each["takes"]) for text, each in phrases.items()}
    assert counts == {"no": 2, "water": 2, "yes": 2, "thank you": 0}
    assert books.shelf.get("sounds", phrases["no"]["sound"])["media"].startswith(b"RIFF")
    assert books.model(1).read(spoken(tmp_path, "water")).text == "water"
    books.reword(phrases["water"]["id"], "a drink")
    assert books.model(1).read(spoken(tmp_path, "water")).text == "a drink"


def _ramp(folder, use):
    """The same bytes on every machine."""
    ramp = (np.arange(4000) ** 2 % 251).astype("u1")
    if use == "lips":
        for number in range(9):
            Image.fromarray(np.resize(ramp[number:], (96, 96))).save(folder / f"{number}.bmp")
        return folder
    with wave.open(str(folder / "take.wav"), "wb") as file:
        file.setparams((1, 1, 16_000, 0, "NONE", ""))
        file.writeframes(np.pad(ramp, 4000, constant_values=128).tobytes())
    return folder / "take.wav"


@pytest.mark.parametrize(
    ("use", "key"), [("lips", "29dd0d25086fa144"), ("voice", "9bac42e98a5833b9")]
)
def test_an_example_is_known_by_the_same_key(use, key, tmp_path):
    """Or adding it to an older model would keep it twice, and could not correct its label."""
    take = Record(_ramp(tmp_path, use), "word", 0.1, 0.35)
    assert lipwise.teach([take], use=use, cropped=True).description["examples"][0]["key"] == key
