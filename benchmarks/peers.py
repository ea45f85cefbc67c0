"""What lipwise is timed against, each as a process that loads only what it needs: peers.py NAME ...

Where no other tool does the job, the baseline is a part of it that any tool would have to do.
"""

import csv
import sys
from pathlib import Path

PEERS = {}


def peer(name):
    def register(function):
        PEERS[function.__name__] = function
        function.title = name
        return function

    return register


def _rows(manifest):
    with Path(manifest).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _paths(manifest):
    return list(dict.fromkeys(row["path"] for row in _rows(manifest)))


@peer("importing the libraries")
def libraries(*names):
    for name in names:
        __import__(name)


@peer("decoding")
def pictures(manifest):
    """To RGB, on one core."""
    import av

    for path in _paths(manifest):
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_count = 1
            for frame in container.decode(video=0):
                frame.to_ndarray(format="rgb24", threads=1)


@peer("bare decoding")
def planes(manifest):
    """On every core, and with no conversion."""
    import av

    for path in _paths(manifest):
        with av.open(path) as container:
            container.streams.video[0].thread_type = "AUTO"
            for _ in container.decode(video=0):
                pass


@peer("decoding")
def sound(manifest):
    import av

    for path in _paths(manifest):
        with av.open(path) as container:
            for frame in container.decode(audio=0):
                frame.to_ndarray()


@peer("importing PyTorch, and decoding")
def training(decoder, manifest):
    libraries("torch")
    PEERS[decoder](manifest)


def _cepstra(manifest):
    import librosa

    for path in _paths(manifest):
        samples, rate = librosa.load(path, sr=16_000)
        yield librosa.feature.mfcc(
            y=samples, sr=rate, n_mfcc=13, n_fft=400, hop_length=160, n_mels=40
        )


@peer("librosa's MFCCs")
def mfcc(manifest):
    list(_cepstra(manifest))


@peer("librosa's MFCCs and DTW")
def search(queries, manifest):
    import librosa

    (query,) = _cepstra(queries)
    for frames in _cepstra(manifest):
        librosa.sequence.dtw(query, frames, metric="cosine", subseq=True, backtrack=False)[-1].min()


@peer("librosa's MFCCs and dtaidistance")
def pairs(manifest):
    from dtaidistance import dtw_ndim

    dtw_ndim.distance_matrix_fast([each.T.astype(float, "C") for each in _cepstra(manifest)])


@peer("PocketSphinx")
def sphinx(lexicon, lm, manifest):
    import sphinx_peer

    decoder = sphinx_peer.decoder(lexicon, lm)
    for path in _paths(manifest):
        sphinx_peer.hear(decoder, path)


@peer("PocketSphinx")
def sphinx_align(lexicon, lm, manifest):
    """Words alone, where lipwise also times their phones."""
    import sphinx_peer

    decoder = sphinx_peer.decoder(lexicon, lm)
    for row in _rows(manifest):
        decoder.set_align_text(row["text"].upper())
        sphinx_peer.hear(decoder, row["path"])


@peer("counting its n-grams in Python")
def ngrams(text):
    from collections import Counter

    counts = Counter()
    for line in Path(text).read_text(encoding="utf-8").splitlines():
        words = ["<s>", *line.split(), "</s>"]
        for order in (1, 2, 3):
            counts.update(zip(*(words[k:] for k in range(order)), strict=False))


@peer("KenLM")
def kenlm(arpa):
    import kenlm

    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    kenlm.Model(arpa, config)


@peer("reading it into a dict")
def lexicon(path):
    lines = map(str.split, Path(path).read_text(encoding="utf-8").splitlines())
    return {word: phones for word, *phones in lines}


if __name__ == "__main__":
    PEERS[sys.argv[1]](*sys.argv[2:])
