"""Same-different scores of a pretrained speech model. Slow: it encodes over an hour of speech."""

from embeddings import corpora, scores, shown
from harness import Row

MODEL = "facebook/wav2vec2-base-960h"


def measure(bench):
    for *_, sets in corpora(bench).values():
        for by in ("downsampling", "dtw"):
            bundled = dict(scores(sets, "encoder", by))
            for name, both in scores(sets, MODEL, by):
                what = f"{name}: AP / robust AP, {MODEL}, {by}"
                yield Row(what, shown(both), f"encoder {shown(bundled[name])}")
