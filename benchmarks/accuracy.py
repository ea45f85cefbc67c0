"""Train on the GRID words for ten minutes from an empty cache, and score the test words."""

import json

import numpy as np
from harness import LIPWISE, Row, run

import lipwise


def measure(bench):
    grid, out = bench.data / "grid", bench.work / "grid.lipwise"
    data = (grid / "words-train.csv", "--val", grid / "words-val.csv")
    trained = run(*LIPWISE, "train", *data, "--out", out, "--minutes", 10, "--json")
    about = json.loads(trained.out)
    summary = f"{trained.seconds:.0f} s, {about['training']['epochs']:.0f} epochs"
    yield Row("Training", f"{summary}, {about['precision']}, {trained.megabytes:.0f} MB")

    model = lipwise.load(out)
    for name, what in (("words-test", "same speaker"), ("words-others-test", "unseen people")):
        found = model.evaluate(grid / f"{name}.csv", closed=True).accuracy
        interval = f"{100 * found.low:.1f}-{found.high:.1%}"
        yield Row(
            f"Words right, `--closed`, {what}", f"{found.share:.1%} of {found.total} ({interval})"
        )

    default = model.evaluate(grid / "words-test.csv")
    shares = np.array([default.accuracy.right, default.unknown]) / default.accuracy.total
    yield Row(
        "Right / unknown / wrong, by default",
        "{:.1%} / {:.1%} / {:.1%}".format(*shares, 1 - shares.sum()),
    )

    readings = list(model.read_all(grid / "words-test.csv", closed=True))
    said = [row["text"] for row in bench.rows("words-test")]
    scores = np.array([reading.score for reading in readings])
    gaps = scores - np.equal([reading.text for reading in readings], said)
    error = np.abs(np.bincount(np.minimum(scores * 10, 9).astype(int), gaps)).sum() / len(scores)
    yield Row("Expected calibration error, 10 bins", f"{error:.1%}")

    sentences = [row["text"].split() for row in bench.rows("sentences-test")]
    answers = [(r.text or "").split() for r in model.read_all(bench.clips, closed=True)]
    edits = sum(map(edit_distance, sentences, answers))
    yield Row(
        "Word error rate on whole clips, without spans", f"{edits / sum(map(len, sentences)):.1%}"
    )


def edit_distance(said, answer):
    costs = list(range(len(answer) + 1))
    for row, word in enumerate(said, 1):
        above, costs = costs, [row]
        for column, other in enumerate(answer):
            costs.append(min(above[column] + (word != other), above[column + 1] + 1, costs[-1] + 1))
    return costs[-1]
