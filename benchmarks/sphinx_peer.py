"""PocketSphinx as a peer, and its English trigram as ARPA."""

import math
import wave
from pathlib import Path

import pocketsphinx


def decoder(lexicon, lm):
    return pocketsphinx.Decoder(dict=str(lexicon), lm=str(lm), loglevel="FATAL")


def hear(peer, path):
    with wave.open(str(path)) as file:
        peer.start_utt()
        peer.process_raw(file.readframes(file.getnframes()), full_utt=True)
        peer.end_utt()
    return peer.hyp().hypstr.lower() if peer.hyp() else ""


def english_trigram(path, words):
    """Write and return it, for so many of its likeliest `words`. Its own writer garbles it."""
    import numpy as np

    from lipwise.language.arpa import write_arpa
    from lipwise.language.ngram import MARKS, Ngram
    from lipwise.language.tree import Table, Tree

    data = Path(pocketsphinx.get_model_path("en-us/en-us.lm.bin")).read_bytes()
    counts, nats = np.frombuffer(data, "<u4", 3, 20).tolist(), -math.log(1.0001)
    levels = np.frombuffer(data, "<f4", 3 << 16, 36).reshape(3, -1) * nats
    row = [("chance", "<f4"), ("backoff", "<f4"), ("next", "<u4")]
    ones = np.frombuffer(data, row, counts[0] + 1, 36 + (12 << 16))
    at, octets = 36 + (12 << 16) + ones.nbytes, np.ndarray(len(data) - 8, "<u8", data, 0, (1,))

    def fields(rows, *widths):
        """A table that is packed to the bit."""
        nonlocal at
        starts = np.arange(rows + 1) * sum(widths) + np.cumsum([0, *widths[:-1]])[:, None]
        values = (octets[at + (starts >> 3)] >> (starts & 7).astype("u8")).astype(int)
        at += (starts[0, -1] + sum(widths) + 7) // 8 + 8
        return values & (1 << np.array(widths)[:, None]) - 1

    twos = fields(counts[1], counts[0].bit_length(), 16, 16, counts[2].bit_length())
    twos = twos[:, : ones["next"][-1] + 1]
    threes = fields(counts[2], counts[0].bit_length(), 16)[:, : twos[3, -1]]
    names = data[at + 4 :].decode().split("\0")[:-1]
    likeliest = (names[k] for k in np.argsort(-ones["chance"][:-1]) if names[k] not in MARKS)
    symbols = (*MARKS, *list(likeliest)[:words])
    number = {name: k for k, name in enumerate(symbols)}
    kept = np.array([number.get(name, -1) for name in names])
    # The tree runs from an n-gram's last word back to its first.
    pairs = np.column_stack([twos[0, :-1], np.arange(counts[0]).repeat(np.diff(ones["next"]))])
    triples = np.column_stack([threes[0], pairs.repeat(np.diff(twos[3]), 0)])
    cost, backoff = np.full(len(symbols) + 1, 99.0), np.zeros(len(symbols) + 1)
    cost[kept], backoff[kept] = ones["chance"][:-1] * nats, ones["backoff"][:-1] * nats
    tables = [Table(np.arange(len(symbols))[:, None], cost[:-1], backoff[:-1])]
    for grams, *values in (
        (kept[pairs], levels[0, twos[2, :-1]], levels[1, twos[1, :-1]]),
        (kept[triples], levels[2, threes[1]], np.zeros(len(triples))),
    ):
        tables.append(Table(*(each[(grams >= 0).all(1)] for each in (grams, *values))))
    write_arpa(ngram := Ngram(symbols, Tree.of(tables)), path)
    return ngram
