"""Search by example with a pretrained speech model's features, which take long to compute."""

from search import compared, tasks

MODEL = "facebook/wav2vec2-base-960h"


def measure(bench):
    for what, rounds in tasks(bench):
        yield from compared(what, rounds, {f", `{MODEL}`": {"features": MODEL}})
