"""Teaching with examples drawn at random, many times, and a plain baseline on the same draws."""

import statistics
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

import lipwise
from lipwise.kernels.dtw import Bank


@dataclass(frozen=True)
class Trial:
    """What one person teaches, and then says."""

    examples: list
    tests: list
    options: dict  # for `teach`


def grouped(found, key):
    groups = defaultdict(list)
    for record in found:
        groups[key(record)].append(record)
    return dict(sorted(groups.items()))


def draw(pool, count, rng, *, half=False, tests=None, **options):
    """Up to `count` examples of each word, or of half the words. The rest of `pool` is the test."""
    words = grouped(pool, lambda record: record.text)
    taught = rng.permutation(list(words))[: len(words) // 2] if half else words
    examples = []
    for word in taught:
        most = count if tests else max(min(count, len(words[word]) - 1), 1)
        examples += [words[word][index] for index in rng.permutation(len(words[word]))[:most]]
    return Trial(examples, tests or [r for r in pool if r not in set(examples)], options)


def moved(trial, for_examples, for_tests, **options):
    """The same trial on other files: each function gives a recording's new path."""
    return Trial(
        [replace(record, path=for_examples(record.path)) for record in trial.examples],
        [replace(record, path=for_tests(record.path)) for record in trial.tests],
        trial.options | options,
    )


def answers(trial, closed=True):
    """lipwise's answer to each test, and the accuracy that it told the user to expect."""
    model = lipwise.teach(trial.examples, **trial.options)
    readings = model.read_all(
        trial.tests, closed=closed, cropped=trial.options.get("cropped", False)
    )
    return [reading.text for reading in readings], model.description["review"]["expected_accuracy"]


def closed(trials):
    """The share of right answers, and the share that was expected."""
    right, expected = [], []
    for trial in trials:
        texts, promise = answers(trial)
        right += [text == test.text for text, test in zip(texts, trial.tests, strict=True)]
        expected += [promise] * len(texts)
    return np.mean(right), np.mean(expected)


def by_default(trials):
    """The shares of taught words read rightly and of untaught words called unknown."""
    right, unknown = [], []
    for trial in trials:
        known = {example.text for example in trial.examples}
        for text, test in zip(answers(trial, closed=False)[0], trial.tests, strict=True):
            if test.text in known:
                right.append(text == test.text)
            else:
                unknown.append(text is None)
    return np.mean(right), np.mean(unknown)


def plain(trials, frames_of, distance):
    """The share of right answers by symmetric DTW to the nearest example, on plain features."""
    right = []
    for trial in trials:
        bank = Bank([frames_of(example) for example in trial.examples], distance)
        nearest = (trial.examples[bank.distances(frames_of(t)).argmin()] for t in trial.tests)
        right += [a.text == b.text for a, b in zip(nearest, trial.tests, strict=True)]
    return np.mean(right)


def mean(shares):
    """Of the draws, with its 95% interval."""
    from scipy.stats import t

    reach = t.ppf(0.975, len(shares) - 1) * statistics.stdev(shares) / len(shares) ** 0.5
    return f"{100 * statistics.fmean(shares):.1f} ± {100 * reach:.1f}%"
