"""Run benchmarks and print one table. Leave the machine idle meanwhile. Linux only."""

import argparse
import importlib
import sys
from pathlib import Path

from harness import ROOT, Bench

NAMES = (
    "everywhere",
    "accuracy",
    "networks",
    "reading",
    "usual",
    "memory",
    "taught_lips",
    "taught_voice",
    "warping",
    "live",
    "idle",
    "sweep",
    "hypercomplex",
    "families",
    "attention",
    "waveform",
    "loading",
    "language",
    "an4",
    "markov",
    "grid",
    "babble",
    "librispeech",
    "strings",
    "search",
    "search_pretrained",
    "indexed",
    "embeddings",
    "pretrained",
    "discovery",
    "sweeps",
    "keywords",
    "spotting",
)
sys.path.append(str(ROOT / "tests"))  # for the server that the tests start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES, help=f"any of {', '.join(NAMES)}")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    parser.add_argument("--work", type=Path, default=ROOT / "benchmarks" / "work")
    parser.add_argument("--mediapipe", type=Path, help="a Python that has mediapipe==0.10.21")
    parser.add_argument("--tuning", action="store_true", help="leave the test data alone")
    parser.add_argument("--only", default="", help="a pattern for the jobs of everywhere")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no benchmark named {', '.join(unknown)}")
    options.work.mkdir(parents=True, exist_ok=True)
    places = options.data.resolve(), options.work.resolve()
    bench = Bench(*places, options.mediapipe, options.tuning, options.only)
    print(
        "| What | lipwise | Baseline | Ratio | From Python | Through the page |\n"
        + "|---" * 6
        + "|"
    )
    for name in options.names:
        for row in importlib.import_module(name).measure(bench):
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
