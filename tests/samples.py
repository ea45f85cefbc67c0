"""The small file of each stored format, and speech that they know."""

from pathlib import Path

from voices import say, spaced, write

STORED = Path(__file__).with_name("stored")
WORDS = ("no", "water", "yes")


def spoken(folder, text, seed=70):
    sound, _ = spaced([say(word, seed + k) for k, word in enumerate(text.split())], 0.15)
    return write(folder / f"{text}{seed}.wav", sound)
