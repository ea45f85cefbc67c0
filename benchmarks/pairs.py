"""Pictures paired with speech, made from the data that there is."""

import gzip
import subprocess
from collections import defaultdict

import numpy as np
import voices
from PIL import Image
from roughen import sound_of

from lipwise.corpora import records
from lipwise.corpora.pictures import read_captioned
from lipwise.frames import SAMPLE_RATE
from lipwise.tables import write_table

DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Festival Lite's voices. The last is held out, and the one before it while tuning.
VOICES = ("kal16", "awb", "rms", "slt")
_ESPEAK = ("en-us+m3", "en-gb+f2", "en-gb-scotland+m1", "en-us+f4")
_OPENINGS = (
    *("Here is some", "I can see", "We need to buy", "There is a shelf with", "This looks like"),
    *("Someone is holding", "Look at all that", "The shop sells", "Please hand me the", "I like"),
)
_ENDINGS = ("", "", "today", "over there", "in the store", "for dinner", "on the left", "again")


def digits(data, folder, tuning=False, counts=(2000, 3000, 1000)):
    """Three different digits side by side, and said in another order. No picture part is shared.

    Writes tagger.csv, train.csv, test.csv, and words.csv with the times of the test's words.
    """
    if (folder / "words.csv").exists():
        return folder
    rng = np.random.default_rng(0)
    pixels, labels = (
        np.frombuffer(gzip.decompress((data / "mnist" / name).read_bytes())[skip:], np.uint8)
        for name, skip in (("t10k-images-idx3-ubyte.gz", 16), ("t10k-labels-idx1-ubyte.gz", 8))
    )
    pixels = pixels.reshape(-1, 28, 28)
    train, test = (records(data / "digits" / f"{name}.csv") for name in ("train", "test"))
    if tuning:
        train, test = [r for k, r in enumerate(train) if k % 9], train[::9]
    pools = np.split(np.arange(len(labels)), [4000, 8000])
    words = []
    for name, pool, count, clips in zip(
        ("tagger", "train", "test"), pools, counts, ((), train, test), strict=True
    ):
        takes, rows = defaultdict(list), []
        for clip in clips:
            takes[clip.speaker, clip.text].append(clip.path)
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            shown = rng.choice(10, 3, replace=False)
            parts = [pixels[rng.choice(pool[labels[pool] == digit])] for digit in shown]
            Image.fromarray(np.hstack(parts)).save(folder / (image := f"{name}/{number}.png"))
            said = [DIGITS[digit] for digit in rng.permutation(shown)]
            rows.append({"image": image, "text": " ".join(said)})
            if takes:
                speaker = rng.choice(sorted({speaker for speaker, _ in takes}))
                sounds = [sound_of(rng.choice(takes[speaker, word])) for word in said]
                rows[-1]["path"] = path = f"{name}/{number}.wav"
                voices.write(folder / path, np.concatenate(sounds))
                times = np.cumsum([0, *map(len, sounds)]) / SAMPLE_RATE
                words += [
                    {"path": path, "start": times[k], "end": times[k + 1], "text": word}
                    for k, word in enumerate(said)
                    if name == "test"
                ]
        write_table(folder / f"{name}.csv", rows)
    write_table(folder / "words.csv", words)
    return folder


def groceries(data, folder, tuning=False, captions=2):
    """Each paired photograph described by synthetic voices; test.csv is in a voice of its own."""
    if (folder / "test.csv").exists():
        return folder
    folder.mkdir(parents=True, exist_ok=True)
    rng, pictures = np.random.default_rng(0), read_captioned(data / "grocery" / "paired.csv")
    *heard, unheard = VOICES[: 4 - tuning]
    for name, speakers, each in (("train", (*heard, *_ESPEAK), captions), ("test", [unheard], 1)):
        rows = []
        for number, (image, label, _) in enumerate(pictures * each):
            text = f"{rng.choice(_OPENINGS)} {label} {rng.choice(_ENDINGS)}".strip()
            path, voice, pace = (
                folder / f"{name}-{number}.wav",
                rng.choice(speakers),
                rng.uniform(0.85, 1.2),
            )
            command = ["espeak-ng", "-v", voice, "-s", str(round(160 / pace)), "-w", path, text]
            if voice in VOICES:
                stretch = f"duration_stretch={pace:.2f}"
                command = ["flite", "-voice", voice, "--setf", stretch, "-t", text, "-o", path]
            subprocess.run(command, check=True)
            rows.append({"path": path.name, "image": str(image), "text": text, "speaker": voice})
        write_table(folder / f"{name}.csv", rows)
    return folder
