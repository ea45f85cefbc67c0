"""Strings of five digits with no pauses, read with three taught examples of each."""

import numpy as np
import voices
from harness import Row

import lipwise
from lipwise.corpora import records
from lipwise.metrics.edits import word_errors
from lipwise.streams.voice import voice_signal


def measure(bench):
    train = records(bench.data / "digits" / "train.csv")
    test = train[::-1][::2] if bench.tuning else records(bench.data / "digits" / "test.csv")
    digits, rng = sorted({record.text for record in train}), np.random.default_rng(0)
    (grammar := bench.work / "digits.jsgf").write_text(
        f"grammar g; public <s> = ({'|'.join(digits)})+;"
    )
    errors, words = np.zeros(2), 0
    for speaker in sorted({record.speaker for record in train}):
        own = [record for record in train if record.speaker == speaker]
        examples = [r for digit in digits for r in [r for r in own if r.text == digit][:3]]
        plain = lipwise.teach(examples, bench.work / "digits.lipwise")
        takes = [record for record in test if record.speaker == speaker and record not in examples]
        for picks in rng.permutation(len(takes))[:50].reshape(-1, 5):
            sound = np.concatenate([sound_in(takes[k]) for k in picks])
            path = voices.write(bench.work / "string.wav", voices.spaced([sound], 0.25)[0])
            models = lipwise.load(plain.path, grammar=grammar), plain
            heard = ((model.read(path, closed=True).text or "").split() for model in models)
            errors += [word_errors([takes[k].text for k in picks], answer) for answer in heard]
            words += len(picks)
    ours, without = (f"{each:.1%}" for each in errors / words)
    yield Row(f"WER on {words} joined digits, with a grammar / without", ours, without)


def sound_in(record):
    signal = voice_signal(record.path)
    span = signal.span(record.start, record.end)
    return signal.read(span.first, span.stop)[0].ravel()
