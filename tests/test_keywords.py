"""Keywords, from a synthetic voice that names coloured shapes."""

import shutil
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import voices
from PIL import Image, ImageColor, ImageDraw

import lipwise
from lipwise import modelfile
from lipwise.corpora import Record, records
from lipwise.corpora.pictures import read_captioned
from lipwise.errors import DataError, ModelError, UsageError
from lipwise.presets.keywords import NETWORKS
from lipwise.recognizers.keywords import KeywordReader
from lipwise.tables import write_table

SPOKEN = {"red": "sami", "green": "tulo", "blue": "kera", "yellow": "fiwu", "black": "pon"}
KEYWORDS = {"task": "keywords", "epochs": 12}


def draw(colours, path, rng):
    picture = Image.new("RGB", (56, 28), "white")
    for place, colour in enumerate(colours):
        left, top = rng.integers(2, 9, 2) + np.array([28 * place, 0])
        ImageDraw.Draw(picture).ellipse((left, top, left + rng.integers(14, 20), top + 18), colour)
    picture.save(path)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Pictures of two colours, whose names are said in any order in a language of no writing."""
    root, rng, words = tmp_path_factory.mktemp("pairs"), np.random.default_rng(0), []
    takes = {
        c: [voices.say(word, n, letter_seconds=0.09) for n in range(4)]
        for c, word in SPOKEN.items()
    }
    for name, count in (("tagger", 150), ("train", 120), ("test", 40)):
        rows = []
        for number in range(count):
            colours, stem = rng.choice(list(SPOKEN), 2, replace=False).tolist(), f"{name}{number}"
            draw(rng.permutation(colours), root / f"{stem}.png", rng)
            rows.append({"image": f"{stem}.png", "text": "The {} and the {}.".format(*colours)})
            if name != "tagger":
                sound, times = voices.spaced([takes[c][rng.integers(4)] for c in colours], 0.15)
                rows[-1]["path"] = voices.write(root / f"{stem}.wav", sound).name
                spans = zip(times, colours, strict=True)
                words += [
                    {"path": f"{stem}.wav", "start": a, "end": b, "text": c} for (a, b), c in spans
                ]
        write_table(root / f"{name}.csv", rows)
    write_table(root / "words.csv", words)
    return root


@pytest.fixture(scope="module")
def grounded(folder):
    return lipwise.train(
        folder / "train.csv", folder / "model.lipwise", tagger=folder / "tagger.csv", **KEYWORDS
    )


def values(scores, system="model"):
    return {each.name: each.value for each in scores.figures[system]}


def relisted(folder, out, change):
    """The training pairs, each row with what `change` gives for its record and colours."""
    found = records(folder / "train.csv")
    write_table(out, [{"path": str(r.path), **change(r, r.text[:-1].split()[1::3])} for r in found])
    return out


def test_scores_beside_the_baselines(cli, grounded, folder, tmp_path):
    oracle = lipwise.train(folder / "train.csv", tmp_path / "o.lipwise", oracle=True, **KEYWORDS)
    assert set(oracle.labels) == set(grounded.labels) == set(SPOKEN)
    more = ("--oracle", oracle.path, "--truth", folder / "words.csv", "--json")
    (line,) = cli(
        "eval", folder / "test.csv", "--model", grounded.path, *more, without=["torch"]
    ).json
    for name in ("precision", "recall", "average precision", "P@N", "located"):
        assert min(line["model"][name], line["oracle"][name]) > 0.85, name
    assert line["model"]["EER"] < 0.1
    assert min(line["model"]["R@10 (picture)"], line["model"]["R@10 (speech)"]) > 0.8
    chance = [line["unigram"][name] for name in ("P@10", "EER", "R@10 (picture)")]
    assert chance == pytest.approx([2 / 5, 1 / 2, 10 / 40])
    assert all(word["fires_on"][0][0] == word["text"] for word in line["keywords"])


def test_no_transcript_is_read_and_the_tagger_sees_no_paired_picture(folder, tmp_path):
    shutil.copy(folder / "train0.png", folder / "leaked.png")
    (leaky := folder / "leaky.csv").write_text(
        (folder / "tagger.csv").read_text() + "leaked.png,secret\n"
    )
    made = []
    for text, tagger in (({}, folder / "tagger.csv"), ({"text": "red herring"}, leaky)):
        data = relisted(
            folder, tmp_path / "d.csv", lambda r, _, t=text: {"image": str(r.image), **t}
        )
        made.append(
            lipwise.train(
                data, tmp_path / "m.lipwise", task="keywords", tagger=tagger, epochs=1
            ).path.read_bytes()
        )
    assert made[0] == made[1]


@pytest.fixture(scope="module")
def singles(folder):
    """A subfolder for each colour, of pictures half as wide as the paired ones."""
    for number, (image, _, _) in enumerate(read_captioned(folder / "tagger.csv")):
        half = Image.open(image).crop((0, 0, 28, 28))
        colour = next(c for c in SPOKEN if ImageColor.getrgb(c) == half.getpixel((14, 14)))
        (folder / "singles" / colour).mkdir(parents=True, exist_ok=True)
        half.save(folder / "singles" / colour / f"{number}.{'gif' if number % 2 else 'png'}")
    return folder / "singles"


def test_a_tagger_of_smaller_pictures_and_shuffled_pairs(folder, singles, tmp_path):
    found = records(folder / "train.csv")
    images = np.random.default_rng(0).permutation([record.image for record in found])
    shuffled = [replace(r, image=image) for r, image in zip(found, images, strict=True)]
    true, control = (
        values(
            lipwise.score_keywords(
                lipwise.train(data, tmp_path / "m.lipwise", tagger=singles, **KEYWORDS),
                folder / "test.csv",
            )
        )
        for data in (found, shuffled)
    )
    assert true["recall"] > 0.8
    assert true["EER"] < 0.1 < 0.3 < control["EER"]


def test_translated_spans_of_one_recording(folder, tmp_path):
    rows = [
        {
            "path": str(folder / "train0.wav"),
            "start": k / 20,
            "end": k / 20 + 0.2,
            "translation": "oat_milk" * (k < 12),
        }
        for k in range(15)
    ]
    write_table(data := tmp_path / "d.csv", rows)
    news = []
    model = lipwise.train(
        data, tmp_path / "m.lipwise", task="keywords", epochs=1, progress=news.append
    )
    assert (model.labels, model.description["training"]["examples"]) == (("oat", "milk"), 11)
    assert sum("has no translation" in each.note for each in news) == 3


@pytest.mark.parametrize("source", ["translation", "wide", "long"])
def test_labels_without_a_tagger(folder, tmp_path, source):
    def change(record, colours):
        if source == "translation":
            return {"translation": f"Ein {colours[0].title()}, und {colours[1].title()}!"}
        wide = {c.title(): "0,9" if c in colours else "" for c in SPOKEN}
        return wide if source == "wide" else {"text": colours[0].title(), "score": 0.8}

    table, stops = relisted(folder, tmp_path / "t.csv", change), tmp_path / "stops.txt"
    data, given = (
        (table, {"stop_words": stops})
        if source == "translation"
        else (folder / "train.csv", {"tags": table})
    )
    stops.write_text("ein;UND\n")
    model = lipwise.train(data, tmp_path / "m.lipwise", **given, **KEYWORDS)
    assert set(model.labels) == {colour.title() for colour in SPOKEN}
    assert values(lipwise.score_keywords(model, folder / "test.csv"))["P@N"] > 0.65
    with pytest.raises(UsageError, match="has seen no pictures"):
        lipwise.match(folder / "test0.png", folder / "test.csv", model)


@pytest.mark.parametrize("arch", ["cnn", "psc"])
def test_the_published_networks(folder, tmp_path, arch):
    data = records(folder / "train.csv")[:60]
    model = lipwise.train(
        data, tmp_path / "m.lipwise", task="keywords", oracle=True, arch=arch, epochs=8
    )
    assert values(lipwise.score_keywords(model, folder / "test.csv"))["EER"] < 0.25
    assert model.read(folder / "test0.wav", 0.2, 0.22, closed=True).text


@pytest.mark.parametrize("arch", NETWORKS)
def test_the_export_is_the_network_at_any_length(grounded, arch):
    import torch

    from lipwise.nets.keywords import Hearing, SpeechNetwork
    from lipwise.training.export import to_onnx

    torch.manual_seed(0)
    network = SpeechNetwork(NETWORKS[arch], 89, torch.randn(5), 50).eval()
    content, step = modelfile.load(grounded.path), network.stride
    graph = to_onnx(Hearing(network), np.zeros((1, 2 * step, 89), np.float32), batched=True)
    weight, bias = (each.detach().numpy() for each in network.words.conv.parameters())
    content.graphs["speech"] = graph
    content.arrays.update(weight=weight[:, :, 0].T, bias=bias)
    content.description.update(stride=step, pooling=NETWORKS[arch].pooling)
    reader, lengths = KeywordReader(content), torch.tensor([1, 7, 20]) * step
    batch = torch.randn(3, 20 * step, 89) * (torch.arange(20 * step) < lengths[:, None])[..., None]
    expected = network(batch, lengths)[0].sigmoid().detach().numpy()
    found = [reader.chances(x[:n].numpy()) for x, n in zip(batch, lengths, strict=True)]
    assert np.allclose(found, expected, atol=1e-4)


def test_spot(cli, grounded, folder, tmp_path):
    (broken := tmp_path / "broken.wav").write_text("no sound")
    given = ("--model", grounded.path, "--json", "--out", tmp_path / "page")
    done = cli("spot", "BLUE", folder / "test.csv", broken, *given, without=["torch"])
    *lines, failure = done.json
    assert (done.code, len(lines), failure["score"]) == (1, 40, None)
    assert [line["score"] for line in lines] == sorted(
        (line["score"] for line in lines), reverse=True
    )
    blue = {str(w.path): w for w in records(folder / "words.csv") if w.text == "blue"}
    for line in lines[:8]:
        assert blue[line["path"]].start < (line["start"] + line["end"]) / 2 < blue[line["path"]].end
    assert (tmp_path / "page" / "index.html").exists()
    (both,) = lipwise.spot("the red and blue", folder / "test.csv", grounded, top=1).hits
    assert set(grounded.read(both.path).text.split()) == {"red", "blue"}
    with pytest.raises(UsageError, match="nearest are yellow"):
        lipwise.spot("yelow", folder / "test.csv", grounded)
    with pytest.raises(UsageError, match="has no keywords"):
        lipwise.spot("red", folder / "test.csv", "grid")


def test_a_long_recording(grounded, tmp_path):
    said = ["red", "green"] * 6 + ["blue"] + ["green", "red"] * 6
    sound, times = voices.spaced(
        [voices.say(SPOKEN[c], n, letter_seconds=0.09) for n, c in enumerate(said)], 0.5
    )
    path = voices.write(tmp_path / "long.wav", sound)
    for record in (Record(path), Record(path, start=8, end=13)):
        (hit,) = lipwise.spot("blue", record, grounded).hits
        assert times[12, 0] < (hit.start + hit.end) / 2 < times[12, 1]
    words = grounded.read(path, threshold=0.9).words
    assert [word.text for word in words].count("blue") == 1
    assert len(words) > 5
    assert all(said[abs(times.mean(1) - (w.start + w.end) / 2).argmin()] == w.text for w in words)


def test_nothing_over_the_threshold(grounded, folder, tmp_path):
    silence = voices.write(tmp_path / "silence.wav", np.zeros(16_000))
    assert grounded.read(silence).unknown[0].reason == "silence"
    assert grounded.read(folder / "test0.wav", threshold=1).text is None
    assert grounded.read(folder / "test0.wav", threshold=1, closed=True).text in SPOKEN
    every = grounded.read(folder / "test0.wav", threshold=0).words
    assert len(every) == len(SPOKEN)
    assert all(a.start < a.end <= b.start for a, b in pairwise(every))
    word = voices.say(SPOKEN["red"], letter_seconds=0.09)
    paused = voices.write(tmp_path / "paused.wav", voices.spaced([word], 12, 6e-4)[0])
    assert all(11.7 < each.start < 12.5 for each in grounded.read(paused, threshold=0.05).words)


def test_match_both_ways(cli, grounded, folder):
    said = {
        str(p): set(r.text[:-1].split())
        for r in records(folder / "test.csv")
        for p in (r.path, r.image)
    }
    for query, key in (("test3.png", "image"), ("test3.wav", "path")):
        given = (
            folder / query,
            folder / "test.csv",
            "--model",
            grounded.path,
            "--top",
            2,
            "--json",
        )
        best, next_best = cli("match", *given, without=["torch"]).json
        assert (best["query"], best[key]) == (0, str(folder / query))
        assert said[best["path"]] == said[best["image"]]
        assert best["score"] >= next_best["score"]


def test_relevance_in_meaning(grounded, folder, tmp_path):
    """Here "red" means what "blue" says, so the model must do badly on it."""
    rows = [
        {"path": str(r.path), "red": 5 if "blue" in r.text else 1, "green": 4 * ("green" in r.text)}
        for r in records(folder / "test.csv")
    ]
    write_table(table := tmp_path / "votes.csv", rows)
    scores = lipwise.score_keywords(grounded, folder / "test.csv", relevance=table)
    rates = {word.text: word.equal_error_rate for word in scores.keywords}
    assert set(rates) == {"red", "green"}
    assert rates["green"] < 0.1 < 0.4 < rates["red"]
    assert 0 < values(scores)["Spearman's rho"] < 0.7


def test_discovered_clusters_are_named(grounded, folder, tmp_path):
    found, words = (
        lipwise.discover(folder / "train.csv", tmp_path / "out", model=grounded),
        records(folder / "words.csv"),
    )
    right = [
        any(
            w.path == t.path and w.text == t.text and w.start < (t.start + t.end) / 2 < w.end
            for w in words
        )
        for t in found.tokens
    ]
    assert np.mean(right) > 0.8
    assert {record.text for record in records(tmp_path / "out", words=True)} == set(SPOKEN)


def test_flickr8k(folder, tmp_path):
    audio, pictures, texts = (
        tmp_path / n for n in ("flickr_audio/wavs", "Flicker8k_Dataset", "Flickr8k_text")
    )
    for each in (audio, pictures, texts):
        each.mkdir(parents=True)
    found = records(folder / "train.csv")[:12]
    for k, record in enumerate(found):
        shutil.copy(record.path, audio / f"{k}_1.wav")
        Image.open(record.image).save(pictures / f"{k}.jpg")
    (audio.parent / "wav2capt.txt").write_text(
        "".join(f"{k}_1.wav {k}.jpg #1\n" for k in range(12))
    )
    (audio.parent / "wav2spk.txt").write_text("".join(f"{k}_1.wav {k % 2}\n" for k in range(12)))
    for name, numbers in (("train", range(6)), ("dev", range(6, 8)), ("test", range(8, 11))):
        (texts / f"Flickr_8k.{name}Images.txt").write_text("".join(f"{k}.jpg\n" for k in numbers))
    (captions := texts / "Flickr8k.token.txt").write_bytes(b"\xff not text")
    model = lipwise.train(
        tmp_path, tmp_path / "m.lipwise", task="keywords", tagger=folder / "tagger.csv", epochs=1
    )
    assert (
        model.description["training"]["examples"],
        model.description["validation"]["examples"],
    ) == (6, 2)
    captions.write_text(
        "".join(f"{k}.jpg#0\tA dog .\n{k}.jpg#1\t{r.text}\n" for k, r in enumerate(found))
    )
    assert sum(word.recordings for word in lipwise.score_keywords(model, tmp_path).keywords) == 6
    assert records(tmp_path)[3].speaker == "1"
    with pytest.raises(DataError, match="under two pictures that are not paired"):
        lipwise.train(tmp_path, tmp_path / "m.lipwise", task="keywords", tagger=captions)
    for k in range(3):
        shutil.copy(folder / f"tagger{k}.png", pictures / f"other{k}.png")
    with captions.open("a") as file:
        file.writelines(
            f"{name}#0\tA cat .\n" for name in ("other0.png", "other1.png", "other2.png", "9.jpg.1")
        )
    tagged = lipwise.train(
        tmp_path, tmp_path / "m.lipwise", task="keywords", tagger=captions, epochs=1
    )
    assert tagged.labels == ("cat",)


def test_a_pretrained_picture_model(folder, tmp_path):
    import transformers

    config = transformers.Dinov2Config(
        hidden_size=32, num_hidden_layers=1, num_attention_heads=2, image_size=28
    )
    transformers.Dinov2Model(config).save_pretrained(tiny := tmp_path / "tiny")
    (tiny / "preprocessor_config.json").write_text('{"image_mean": [0.5, 0.5, 0.5]}')
    given = {
        "tagger": folder / "tagger.csv",
        "picture_model": tiny,
        "task": "keywords",
        "epochs": 2,
    }
    model = lipwise.train(folder / "train.csv", tmp_path / "m.lipwise", **given)
    pairs = lipwise.match(
        folder / "test.csv", folder / "test.csv", model, by="picture", top=3
    ).pairs
    assert [each.query for each in pairs] == np.arange(40).repeat(3).tolist()
    assert len({each.score for each in pairs}) > 20


def test_faults_are_named_before_training(folder, tmp_path):
    def refused(error, message, data=folder / "train.csv", **given):
        stages = []
        with pytest.raises(error, match=message):
            lipwise.train(
                data, tmp_path / "m.lipwise", task="keywords", progress=stages.append, **given
            )
        assert all(each.notice for each in stages)

    tagger = folder / "tagger.csv"
    lost = relisted(
        folder, tmp_path / "d.csv", lambda r, _: {"image": str(r.image).replace("train7.", "gone.")}
    )
    refused(DataError, r"line 9: .*gone\.png: cannot be opened", lost, tagger=tagger)
    (empty := folder / "empty.csv").write_text("image,text\ntagger0.png,of the\ntagger1.png,\n")
    refused(DataError, "vocabulary is empty", tagger=empty)
    refused(DataError, "under two pictures", tagger=folder / "train.csv")
    refused(DataError, "has no row in", tags=tagger)
    refused(UsageError, "give --tagger or --tags")
    refused(UsageError, "--lexicon is for sentences", tagger=tagger, lexicon="x")
    refused(UsageError, "locating", tagger=tagger, arch="lean")
    with pytest.raises(UsageError, match="--tagger is for keywords"):
        lipwise.train(folder / "train.csv", tmp_path / "m.lipwise", tagger=tagger)


def test_an_interrupted_run_resumes_past_its_tagger(folder, tmp_path):
    def interrupt(news):
        if news.stage == "Training":
            raise KeyboardInterrupt

    call = {"task": "keywords", "tagger": folder / "tagger.csv", "epochs": 1}
    with pytest.raises(KeyboardInterrupt):
        lipwise.train(folder / "train.csv", tmp_path / "m.lipwise", progress=interrupt, **call)
    news = []
    lipwise.train(folder / "train.csv", tmp_path / "m.lipwise", progress=news.append, **call)
    assert "Training the tagger" not in {each.stage for each in news}
    assert [path.name for path in tmp_path.iterdir()] == ["m.lipwise"]


def test_a_model_that_lists_other_words_is_refused(grounded, tmp_path):
    content = modelfile.load(grounded.path)
    content.description["labels"].pop()
    modelfile.save(content, tmp_path / "m.lipwise")
    with pytest.raises(ModelError, match="damaged"):
        lipwise.load(tmp_path / "m.lipwise")
