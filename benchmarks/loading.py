"""An LRW-shaped corpus of up to half a million clips: its time, its memory, and batches a second.

Every clip is a link to one of 500 made-up arrays, which saves the disk and the cache. Each has
its own record, signal and window, and only its key is made to differ.
"""

import math
import os
import shutil
import time
from itertools import islice

import numpy as np
import psutil
from harness import Row

from lipwise.corpora import records
from lipwise.jobs.training import prepare
from lipwise.presets import design
from lipwise.recognizers.examples import manner_of
from lipwise.results import ignore
from lipwise.streams.lips import LipOptions
from lipwise.training.batches import Batches, Plan
from lipwise.training.loading import fed
from lipwise.training.team import Team

WORDS = 500
STEPS = 200


def corpus(root, each):
    shutil.rmtree(root, ignore_errors=True)
    for word in range(WORDS):
        (folder := root / f"W{word}" / "train").mkdir(parents=True)
        crops = np.random.default_rng(word).integers(0, 255, (29, 96, 96), np.uint8)
        np.savez(folder / "0.npz", data=crops)
        (folder / "0.txt").write_text("Duration: 0.43 seconds\n")
        for number in range(1, each):
            for suffix in ("npz", "txt"):
                os.link(folder / f"0.{suffix}", folder / f"{number}.{suffix}")
    return root


def measure(bench):
    for each in (100, 1000):
        root, before = corpus(bench.work / "lrw", each), psutil.Process().memory_info().rss
        start = time.perf_counter()
        examples, _ = prepare.prepare(
            records(root, words=True), [], ("lips",), prepare.WORDS, LipOptions(), math.inf, ignore
        )
        for index, example in enumerate(examples):
            example.reel.key += str(index)
        labels = sorted({example.text for example in examples})
        plan = Plan(labels, manner_of(examples), design("resnet18-dctcn").recipe)
        batches = Batches(examples, [], plan)
        grown = (psutil.Process().memory_info().rss - before) / 1e6
        what = f"{len(examples):,} clips"
        yield Row(
            f"{what}: until the first step", f"{time.perf_counter() - start:.0f} s, {grown:.0f} MB"
        )
        for workers in (0, 2):
            feed = fed(batches, 0, Team(), workers)
            next(feed)
            start = time.perf_counter()
            clips = sum(len(batch.valid) for batch in islice(feed, STEPS))
            rate = clips / (time.perf_counter() - start)
            feed.close()
            yield Row(f"{what}: batches, {workers} workers", f"{rate:,.0f} clips a second")
    shutil.rmtree(root)
