"""The data, at any size, and the models that the jobs are given. `work` keeps them for reuse."""

import csv
import shutil
import wave
from functools import wraps

import footage
import numpy as np
import pairs
from roughen import sound_of
from spoken import as_wav

import lipwise
from lipwise.corpora import Record, records
from lipwise.frames import SAMPLE_RATE
from lipwise.presets import BUNDLED_FOLDER


def kept(suffix, unit=""):
    """The method fills `path` once. `unit` says what its size counts."""

    def decorate(make):
        @wraps(make)
        def method(self, *size):
            path = self.folder / f"{'-'.join(map(str, (make.__name__, *size)))}{suffix}"
            if not path.exists():
                partial = path.with_name(f"partial-{path.name}")
                make(self, partial, *size)
                partial.rename(path)
            return path

        method.unit = unit
        return method if unit else property(method)

    return decorate


def manifest(path, found):
    with path.open("w", encoding="utf-8", newline="") as file:
        names = ("path", "text", "start", "end", "speaker", "image")
        csv.writer(file).writerows([names, *([getattr(r, name) for name in names] for r in found)])
    return path


class Inputs:
    grid = BUNDLED_FOLDER / "grid.lipwise"

    def __init__(self, bench):
        self.data, self.work, self.folder = bench.data, bench.work, bench.work / "everywhere"
        self.folder.mkdir(exist_ok=True)
        self.lexicon = self.data / "an4" / "an4.dic"

    def _listed(self, name):
        return records(self.data / f"{name}.csv")

    def _commands(self):
        """Every word once, then every word again."""
        found = self._listed("arabic-commands/all")
        return sorted(found, key=lambda record: (record.speaker, record.path.name))

    @kept(".csv", "clips")
    def videos(self, path, count):
        manifest(path, self._listed("grid/sentences-train")[-count:])

    @kept(".csv", "words")
    def words(self, path, count):
        manifest(path, self._listed("grid/words-train")[:count])

    @kept(".csv", "clips")
    def commands(self, path, count):
        manifest(path, self._commands()[:count])

    @kept(".csv", "sentences")
    def sentences(self, path, count):
        """As WAV files, which PocketSphinx needs."""
        found = self._listed("an4/train")[::-2][:count]
        wavs = [Record(self.folder / "an4" / f"{r.path.stem}.wav", r.text) for r in found]
        for record, wav in zip(found, wavs, strict=True):
            as_wav([record.path], wav.path)
        manifest(path, wavs)

    @kept(".csv", "recordings")
    def readings(self, path, count):
        manifest(path, self._listed("librispeech/sentences")[1:][:count])

    @kept(".csv", "pairs")
    def pairs(self, path, count):
        manifest(path, records(self._digits() / "train.csv")[:count])

    @kept(".csv", "minutes")
    def dictation(self, path, minutes):
        """Words half a second apart."""
        gap = np.random.default_rng(0).normal(0, 1e-4, SAMPLE_RATE // 2)
        once = np.concatenate(
            [x for r in self._commands()[120:240] for x in (sound_of(r.path), gap)]
        )
        with wave.open(str(wav := self.folder / f"dictation-{minutes}.wav"), "wb") as file:
            file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
            pcm = (once.clip(-1, 1) * 32767).astype("<i2")
            file.writeframes(np.resize(pcm, round(minutes * 60 * SAMPLE_RATE)).tobytes())
        manifest(path, [Record(wav)])

    @kept(".csv", "s")
    def phone(self, path, seconds):
        self._filmed(path, seconds, footage.PHONE)

    @kept(".csv", "s")
    def phone_4k(self, path, seconds):
        self._filmed(path, seconds, footage.PHONE_4K)

    def _filmed(self, path, seconds, camera):
        once, video = (self.folder / f"{camera.height}p{end}.mp4" for end in ("", f"-{seconds}"))
        if not once.exists():
            footage.enlarge([self._listed("grid/sentences-val")[0].path], camera, once)
        footage.repeat(once, seconds // 3, video)
        manifest(path, [Record(video)])

    @kept(".lipwise", "examples")
    def examples(self, path, count):
        lipwise.teach(self.commands(count), path)

    @kept("", "recordings")
    def indexed(self, path, count):
        lipwise.index(self.readings(count), path)

    @kept(".txt", "words")
    def text(self, path, count):
        """Drawn by Zipf's law."""
        chances = 1 / np.arange(1, 70_001)
        drawn = np.random.default_rng(1).choice(
            70_000, (count // 20, 20), p=chances / chances.sum()
        )
        np.savetxt(path, drawn, "w%d")

    @kept(".arpa", "words' n-grams")
    def arpa(self, path, count):
        lipwise.language_model(self.text(count), path)

    @kept(".dict", "entries")
    def entries(self, path, count):
        lines = (self.data / "formats/lexicon/cmudict/cmudict.dict").read_bytes().splitlines(True)
        path.write_bytes(b"".join(lines[:: len(lines) // count][:count]))

    @kept(".csv")
    def take(self, path):
        manifest(path, self._commands()[-1:])

    @kept(".lipwise")
    def lips(self, path):
        lipwise.teach(self._listed("grid/sentences-val"), path)

    @kept(".lipwise")
    def voice(self, path):
        shutil.copy(self.examples(120), path)

    @kept(".lipwise")
    def network(self, path):
        lipwise.train(self.words(600), path, epochs=4)

    @kept(".lipwise")
    def hmm(self, path):
        found = self._listed("an4/train")[::2]
        given = {"lexicon": self.lexicon, "lm": self.trigram}
        lipwise.train(found, path, task="sentences", acoustic="hmm", **given)

    @kept(".arpa")
    def trigram(self, path):
        """In capitals, as AN4's lexicon is."""
        from lipwise.language.arpa import write_arpa
        from lipwise.language.ngram import train_ngram

        write_arpa(
            train_ngram(r.text.upper().split() for r in self._listed("an4/train")[::2]), path
        )

    @kept(".lipwise")
    def keywords(self, path):
        lipwise.train(self.pairs(300), path, task="keywords", tagger=self.gallery, epochs=2)

    @property
    def gallery(self):
        return self._digits() / "tagger.csv"

    def _digits(self):
        return pairs.digits(self.data, self.work / "mnist")

    @kept(".pth")
    def checkpoint(self, path):
        """Of random weights."""
        import torch
        from test_importing import Reference

        reference = Reference("relu")
        reference.chances(
            reference.separable(reference.shufflenet(np.zeros((29, 96, 96), np.uint8)))
        )
        torch.save({"model_state_dict": reference.state}, path)

    @kept(".txt")
    def classes(self, path):
        path.write_text("A\nB\nC\nD\nE\n")
