"""Word errors on AN4's test speakers, for each acoustic model, and speed against PocketSphinx."""

import time

import sphinx_peer
from harness import Row, in_turns
from spoken import as_wav, trained, wer

import lipwise
from lipwise.corpora import records
from lipwise.language.arpa import write_arpa
from lipwise.language.ngram import train_ngram
from lipwise.metrics.edits import word_errors


def measure(bench):
    folder = bench.data / "an4"
    train, test = records(folder / "train.csv"), records(folder / "test.csv")
    if bench.tuning:
        held = sorted({record.speaker for record in train})[2::5]
        train, test = ([r for r in train if (r.speaker in held) == side] for side in (False, True))
    lexicon = ("--lexicon", folder / "an4.dic")
    for name, what, minutes, options in (
        ("an4", "default", 10, lexicon),
        ("an4-hmm", "HMM-GMM", 10, (*lexicon, "--acoustic", "hmm")),
        ("an4-letters", "HMM-GMM with no lexicon", 10, ("--acoustic", "hmm")),
        ("an4-ctc", "CTC", 4, (*lexicon, "--acoustic", "ctc")),
    ):
        model, seconds = trained(bench, name, train, *options, minutes=minutes)
        kind = f"{model.description['acoustic']}, {seconds:.0f} s"
        yield Row(f"AN4, {what} ({kind})", wer(model.evaluate(test)))
        if name in ("an4", "an4-hmm"):
            flat = lipwise.load(model.path, lm=folder / "an4.lm")
            yield Row("The same with AN4's own flat language model", wer(flat.evaluate(test)))
    yield from against_pocketsphinx(bench, train, test)


def against_pocketsphinx(bench, train, test):
    """Both have the same words, trigram and 16-bit files."""
    wavs = [bench.work / "an4-wav" / f"{record.path.stem}.wav" for record in test]
    for record, wav in zip(test, wavs, strict=True):
        as_wav([record.path], wav)
    lexicon, lm = bench.data / "an4" / "an4.dic", bench.work / "an4.arpa"
    words = {line.split()[0].split("(")[0] for line in lexicon.read_text().splitlines()}
    write_arpa(train_ngram((r.text.upper().split() for r in train), vocabulary=sorted(words)), lm)
    peer = sphinx_peer.decoder(lexicon, lm)
    heard = [sphinx_peer.hear(peer, wav).split() for wav in wavs]
    said = [record.text.split() for record in test]
    rate = sum(map(word_errors, said, heard)) / sum(map(len, said))

    def timed(job):
        start = time.process_time()
        for wav in wavs:
            job(wav)
        return time.process_time() - start

    for name in ("an4", "an4-hmm"):
        model = lipwise.load(bench.work / f"{name}.lipwise", lm=lm)
        model.reader.warm_up()
        jobs = [lambda: timed(model.read), lambda: timed(lambda wav: sphinx_peer.hear(peer, wav))]  # noqa: B023
        ours, theirs = in_turns(jobs, 3)
        what = f"Decoding with `{model.description['acoustic']}`, processor time / PocketSphinx"
        yield Row(what, f"{ours:.2f} s", f"{theirs:.2f} s, WER {rate:.1%}", f"{theirs / ours:.1f}x")
