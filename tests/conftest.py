import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import needs
import pytest
from clips import WORDS

import lipwise
from lipwise.demo import Take, film


def pytest_configure():
    """The tests run in two processes, which inherit this and so do not fight for the cores."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        needs.missing(f"{folder} is not there")
    return folder


@pytest.fixture(scope="session")
def talker(tmp_path_factory):
    """The drawn talker, with a folder for each word below `train` and `test`."""
    root = tmp_path_factory.mktemp("talker")
    takes = [
        (part, w, n)
        for part, most in (("train", 6), ("test", 2))
        for w in WORDS
        for n in range(most)
    ]
    for seed, (part, word, number) in enumerate(takes):
        film(word, root / part / word / f"{number}.mp4", Take.random(seed))
    return root


@pytest.fixture(scope="session")
def model(talker):
    return lipwise.train(talker / "train", talker / "words.lipwise", epochs=80)


@pytest.fixture
def pair(talker, tmp_path):
    """A folder with three takes each of two words."""
    for word in ("no", "yes"):
        shutil.copytree(
            talker / "train" / word,
            tmp_path / "pair" / word,
            ignore=shutil.ignore_patterns("[345].mp4"),
        )
    return tmp_path / "pair"


@pytest.fixture(scope="session")
def clip(talker):
    """A take of "water" that no model was trained on."""
    return talker / "test" / "water" / "0.mp4"


@pytest.fixture(scope="session")
def cli():
    """Runs the real command line in a process of its own; no run may end in a traceback."""

    def run(*arguments, without=(), **options):
        blocked = f"import sys; sys.modules.update(dict.fromkeys({list(without)!r}))"
        command = [sys.executable, "-c", f"{blocked}; from lipwise.cli import main; main()"]
        done = subprocess.run(
            [*command, *map(str, arguments)], capture_output=True, text=True, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        lines = done.stdout.splitlines() if "--json" in arguments else []
        objects = [json.loads(line) for line in lines]
        return SimpleNamespace(code=done.returncode, out=done.stdout, err=done.stderr, json=objects)

    return run
