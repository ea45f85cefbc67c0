"""Reading a live stream, from Python."""

import av
import numpy as np
import pytest
from clips import WORDS, pictures, resized
from PIL import Image
from serving import jpeg
from voices import RATE, say, spaced, write

import lipwise
from lipwise.corpora import records
from lipwise.demo import Take, film
from lipwise.media.audio import samples
from lipwise.streams import pace

SAID = ["water", "help me", "open the window", "no", "yes"]
KNOWN = [word if word in WORDS else None for word in SAID]


@pytest.fixture(scope="module")
def taught(talker):
    return lipwise.teach(talker / "test")


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """A video at 30 pictures a second, its pictures, and the times of its words."""
    path = tmp_path_factory.mktemp("scene") / "scene.mp4"
    times = film(SAID, path, Take(pause=0.8, rate=30, sway=3))
    return path, pictures(path), times


def heard(listener, frames, rate=30, start=0.0):
    """Each utterance, with the time of the picture that brought it."""
    times = start + np.arange(len(frames)) / rate
    pushed = zip(frames, times, strict=True)
    return [(u, time) for frame, time in pushed for u in listener.push_picture(frame, time)]


def texts(listener, frames, **options):
    found = [utterance for utterance, _ in heard(listener, frames, **options)]
    return [utterance.text for utterance in found + listener.finish()]


@pytest.mark.parametrize("kind", ["taught", "model"])
@pytest.mark.parametrize("closed", [False, True])
def test_the_same_words_as_the_file_as_soon_as_each_ends(kind, closed, scene, request):
    model, (path, frames, times) = request.getfixturevalue(kind), scene
    found = heard(model.listen(closed=closed, drop=False), frames, start=1000)
    live, whole = (
        [word for u, _ in found for word in u.words],
        model.read(path, closed=closed).words,
    )
    assert len(live) == len(whole)
    # A forced guess at the phrase that was never taught is a near tie, which may fall either way.
    for index, (ours, theirs) in enumerate(zip(live, whole, strict=True)):
        assert ours.text == theirs.text or (closed and SAID[index] not in model.labels)
    assert [word.start - 1000 for word in live] == pytest.approx([w.start for w in whole], abs=0.13)
    assert [time - 1000 for _, time in found] == pytest.approx([e + 0.4 for _, e in times], abs=0.1)


@pytest.mark.parametrize("form", [jpeg, lambda rgb: rgb[:, :, 1], av.VideoFrame.from_ndarray])
def test_forms_of_a_picture(form, taught, scene):
    assert texts(taught.listen(drop=False), list(map(form, scene[1]))) == KNOWN


def test_a_slow_camera(taught, scene):
    assert texts(taught.listen(drop=False), scene[1][::2], rate=15) == KNOWN


def test_holding_takes_a_phrase_with_a_long_pause_as_one(taught, tmp_path):
    film(["no", "water"], tmp_path / "a.mp4", Take(pause=0.9))
    listener = taught.listen(drop=False)
    listener.hold()
    assert not heard(listener, pictures(tmp_path / "a.mp4"), 25)
    assert [utterance.text for utterance in listener.finish()] == ["no water"]
    assert not listener.finish()


@pytest.mark.parametrize(("rate", "piece", "dtype"), [(RATE, 10**7, "f4"), (44_100, 441, "i2")])
def test_a_voice(rate, piece, dtype, tmp_path):
    words = ["water", "hello", "pillow"]
    for word in words:
        write(tmp_path / "words" / word / "1.wav", spaced([say(word)])[0])
    model, said = lipwise.teach(tmp_path / "words"), words * 12
    sound, times = spaced([say(word, seed) for seed, word in enumerate(said, 1)], gap=0.7)
    path = write(tmp_path / "long.wav", sound)
    sound = np.concatenate(list(samples(path, rate))) * (32767 if dtype == "i2" else 1)
    stereo, listener = np.stack([sound, sound], 1).astype(dtype), model.listen()
    pieces = (stereo[first : first + piece] for first in range(0, len(sound), piece))
    found = [utterance for each in pieces for utterance in listener.push_sound(each, rate)]
    assert [u.text for u in found] == [word.text for word in model.read(path).words] == said
    assert [u.start for u in found] == pytest.approx(times[:, 0], abs=0.15)


def test_lips_and_voice_of_a_real_person(data):
    found = records(data / "grid" / "sentences-val.csv")[:4]
    listener = lipwise.teach(found, use="both").listen(drop=False)
    for index, record in enumerate(found):
        frames, sound = pictures(record.path), np.concatenate(list(samples(record.path, 48_000)))
        said = []
        for tick, frame in enumerate(frames):
            time = 10 * index + tick / 25
            said += listener.push_picture(frame, time)
            said += listener.push_sound(sound[tick * 1920 :][:1920], 48_000, time)
        assert [u.text for u in said + listener.finish() if u.text] == [record.text]


def test_a_slow_machine_drops_pictures_and_keeps_up(taught, scene, monkeypatch):
    clock, listener, lateness = [0.0], taught.listen(), []

    class Heavy:
        """A picture that takes a tenth of a second to get at."""

        def __array__(self, *_, **__):
            clock[0] += 0.1
            return scene[1][0]

    monkeypatch.setattr(pace, "monotonic", lambda: clock[0])
    for index in range(300):
        clock[0] = max(clock[0], index / 30)
        listener.push_picture(Heavy(), index / 30)
        lateness.append(clock[0] - index / 30)
    assert max(lateness) < 0.45
    assert 0.5 < listener.dropped / 250 < 0.7


@pytest.mark.parametrize(
    "arrival", [lambda t: t / 10, lambda t: np.ceil(t), lambda t: t], ids=["fast", "bursts", "even"]
)
def test_a_quick_machine_drops_nothing(arrival, taught, scene, monkeypatch):
    clock, listener = [0.0], taught.listen()
    monkeypatch.setattr(
        pace, "monotonic", lambda: clock.__setitem__(0, clock[0] + 2e-3) or clock[0]
    )
    for index, frame in enumerate(scene[1][:100]):
        clock[0] = max(clock[0], arrival(index / 30))
        listener.push_picture(frame, index / 30)
    assert listener.dropped == 0


def test_hours_without_pictures(taught, scene):
    listener = taught.listen(drop=False)
    assert texts(listener, scene[1]) == texts(listener, scene[1], start=1e6) == KNOWN


def test_a_moving_head_says_nothing(taught, tmp_path):
    film([], tmp_path / "a.mp4", Take(pause=8, sway=45))
    assert not any(texts(taught.listen(drop=False), pictures(tmp_path / "a.mp4"), rate=25))


@pytest.mark.parametrize(
    ("take", "advice"),
    [
        (Take(), None),
        (Take(light=0.18), "too dark"),
        (Take(light=0.01), "too dark"),
        (Take(scale=0.45), "too far"),
        (Take(offset=900), "no face"),
    ],
)
def test_advice(take, advice, taught, tmp_path):
    film([], tmp_path / "a.mp4", take)
    heard(listener := taught.listen(), pictures(tmp_path / "a.mp4"))
    assert listener.view.advice == advice


def test_a_turned_face_is_not_taken_for_a_far_one(taught, tmp_path, monkeypatch):
    monkeypatch.setattr("lipwise.face.advice._TURNED", 15)  # a flat drawing turns only so far
    film([], tmp_path / "a.mp4", Take(scale=0.65))
    columns = np.r_[0:160, np.minimum(160 + 4 * np.arange(160), 319)]  # one cheek is narrowed
    heard(listener := taught.listen(), [each[:, columns] for each in pictures(tmp_path / "a.mp4")])
    assert listener.view.advice == "turned away"


def leaning_in(speaker, carer, reach):
    """A larger head comes from the right, so far towards the speaker's, and leaves again."""
    carer = resized([frame[40:270, 90:270] for frame in carer], 1.3)
    places = np.interp(np.linspace(0, 1, len(speaker)), [0, 0.1, 0.3, 0.4, 0.6], [0, 0, 1, 1, 0])
    frames = []
    for index, (own, place) in enumerate(zip(speaker, places, strict=True)):
        canvas = Image.fromarray(np.pad(own, ((0, 0), (0, 280), (0, 0)), "edge"))
        canvas.paste(Image.fromarray(carer[index % len(carer)]), (round(640 - reach * place), 0))
        frames.append(np.asarray(canvas))
    return frames


@pytest.mark.parametrize("reach", [380, 580], ids=["beside", "in front"])
def test_it_stays_with_the_speaker_when_a_carer_leans_in(reach, data, taught):
    speaker, carer = (pictures(min((data / "grid" / s).glob("*.mp4"))) for s in ("s2", "s4"))
    listener, middles, company = taught.listen(drop=False), [], []
    for tick, frame in enumerate(leaning_in(speaker * 3, carer, reach)):
        listener.push_picture(frame, tick / 25)
        face = listener.view.face
        middles.append(face and face[0] + face[2] / 2)
        company.append(listener.view.company)
    assert any(company)
    assert all(middles[-75:])
    assert reach > 400 or all(middles)
    assert max(abs(middle - middles[0]) for middle in middles if middle) < 0.06


def test_switching_to_another_face(taught, scene, tmp_path):
    film([], tmp_path / "a.mp4", Take(scale=1.2))
    still = pictures(tmp_path / "a.mp4")[0]
    frames, listener = [np.hstack([still, frame]) for frame in scene[1]], taught.listen(drop=False)
    assert not texts(listener, frames)
    assert listener.view.company
    listener.switch_face()
    assert texts(listener, frames, start=60) == KNOWN


@pytest.mark.parametrize(
    ("picture", "time", "cause"),
    [
        (b"not a picture", 11, "not a JPEG"),
        (b"", 11, "not a JPEG"),
        (np.zeros((64, 64, 3)), 11, "give uint8"),
        (np.zeros((64, 64, 4), np.uint8), 11, "give uint8"),
        (np.zeros((0, 64), np.uint8), 11, "at least 16"),
        (jpeg(np.zeros((4000, 4000), np.uint8)), 11, "at most"),
        (None, float("nan"), "give seconds"),
        (None, 1, "goes back"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_explained_and_spoils_nothing(picture, time, cause, taught, scene):
    listener = taught.listen(drop=False)
    listener.push_picture(scene[1][0], 10)
    with pytest.raises(lipwise.LipwiseError, match=cause):
        listener.push_picture(scene[1][0] if picture is None else picture, time)
    assert texts(listener, list(map(jpeg, scene[1][:70])), start=12) == ["water"]
