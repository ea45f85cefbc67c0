"""The files that the manual's examples name, made from the drawn talker and the synthetic voice."""

import shutil

import numpy as np
import pympi
import torch
import voices
from test_importing import Reference
from test_keywords import draw
from test_sentences import LEXICON, WORDS, sentences, speak

import lipwise
from lipwise.tables import write_table

TALK = ["some", "water", "for", "you"]
FRUIT = {"mango": "orange", "lime": "green", "plum": "purple"}


def make(root):
    """`my-words` and `clip.mp4` are there already, from the manual's own snippet."""
    lipwise.teach(root / "my-words", root / "words.lipwise")
    _sentences(root)
    _annotations(root)
    _pictures(root)
    _lrw(root)


def _sentences(root):
    rows, words = [], []
    for number, said in enumerate(sentences(24, 0)):
        path = f"recordings/{number}.wav"
        times = zip(speak(root / path, said, number), said, strict=True)
        rows.append({"path": path, "text": " ".join(said)})
        words += [{"path": path, "start": a, "end": b, "text": str(w)} for (a, b), w in times]
    write_table(root / "sentences.csv", rows)
    write_table(root / "test.csv", rows[:3])
    write_table(root / "words.csv", words[:30])
    write_table(root / "named-words.csv", words[:6])
    speak(root / "word.wav", ["water"])
    (root / "words.dict").write_text(LEXICON.replace("/", ""))
    (root / "cmudict.dict").write_text("tomato T AH0 M EY1 T OW2\nlip L IH1 P\nwise W AY1 Z\n")
    (root / "commands.jsgf").write_text("grammar g; public <s> = [some] water [for you] | no;")
    lipwise.train(
        root / "sentences.csv", root / "sentences.lipwise", task="sentences", acoustic="hmm"
    )
    for letter in set("".join([*WORDS, "salt"]).lower()):
        voices.write(root / "phones" / letter / "0.wav", voices.spaced([voices.say(letter * 2)])[0])
    lipwise.teach(root / "phones", root / "phones.lipwise")


def _annotations(root):
    times = (speak(root / "talk.wav", TALK) * 1000).astype(int).tolist()
    (root / "talk.txt").write_text(" ".join(TALK))
    words = [(*span, word) for span, word in zip(times, TALK, strict=True)]
    whole = [(times[0][0], times[-1][1], " ".join(TALK))]
    (root / "interviews").mkdir()
    files = {
        "story": {"Yele": whole, "English": whole, "words": words},
        "interviews/monday": {"anna": words[:2], "ben": words[2:]},
    }
    for name, tiers in files.items():
        shutil.copy(root / "talk.wav", root / f"{name}.wav")
        document = pympi.Eaf()
        for tier, intervals in tiers.items():
            document.add_tier(tier)
            for interval in intervals:
                document.add_annotation(tier, *interval)
        document.to_file(root / f"{name}.eaf")


def _pictures(root):
    rng, rows = np.random.default_rng(0), []
    (root / "fruit").mkdir()
    for number, fruit in enumerate(list(FRUIT) * 14):
        image, path = f"fruit/{number}.png", f"fruit/{number}.wav"
        draw([FRUIT[fruit]], root / image, rng)
        speak(root / path, [fruit], number)
        rows.append({"path": path, "image": image, "text": fruit})
    write_table(root / "labelled.csv", rows[:18])
    write_table(root / "pairs.csv", rows[18:36])
    write_table(root / "test-pairs.csv", rows[36:])
    draw(["orange"], root / "photo.jpg", rng)


def _lrw(root):
    rng, words = np.random.default_rng(0), ["ABOUT", "BLACK", "COURT", "DEATH", "EARLY"]
    for word in words:
        for split in ("train", "val"):
            (folder := root / "LRW" / word / split).mkdir(parents=True)
            crops = rng.integers(0, 255, (29, 96, 96), np.uint8)
            np.savez(folder / f"{word}_00001.npz", data=crops)
    (root / "words.txt").write_text("\n".join(words))
    reference = Reference("relu")
    reference.chances(reference.separable(reference.shufflenet(crops)))
    torch.save({"model_state_dict": reference.state}, root / "published.pth")
