"""Kills, interrupts, full disks, runs at once and closed pipes: nothing is lost or half-written."""

import os
import random
import resource
import shutil
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faults
import numpy as np
import pytest
from samples import STORED, WORDS, spoken

import lipwise
from lipwise import storage
from lipwise.corpora import Record
from lipwise.errors import StorageError, UsageError
from lipwise.media.write import write_sound, write_video

TAUGHT = "templates-voice.lipwise"
# Each command, and how many changes it makes to files, roughly.
COMMANDS = {
    f"teach words --out {TAUGHT} --encoder encoder.lipwise": 36,
    f"teach more --add --out {TAUGHT}": 20,
    "index words --out index": 30,
    "search words/no index --out hits --format textgrid": 30,
    "features more --out features --no-pictures": 10,
    "read words --model sentences-hmm.lipwise --format srt --out subtitles": 45,
    "lm text.txt --out text.arpa": 8,
}


@pytest.fixture
def root(tmp_path):
    root = shutil.copytree(STORED, tmp_path / "root")
    for word in WORDS:
        spoken(root / "words" / word, word)
    spoken(root / "more" / "music", "music")
    (root / "text.txt").write_text("a b c\nb c a\n")
    return root


def tree(root):
    """Litter counts wherever it lies. What is in the cache is safe to lose."""
    files = (path for path in root.rglob("*") if path.is_file())
    return {p: p.read_bytes() for p in files if "cache" not in p.parts or p.suffix == ".partial"}


def hits(root):
    return lipwise.search(root / "words" / "water", root / "index").hits


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: " ".join(command.split()[:2]))
def test_a_fault_leaves_each_file_old_or_new_and_the_next_run_works(command, root, tmp_path):
    rng, saved, before = random.Random(command), shutil.copytree(root, tmp_path / "s"), tree(root)
    found = [hits(root)]
    assert faults.run(root, command).code == 0
    after = tree(root)
    found.append(hits(root))
    largest = max(len(after[path]) for path in after if after[path] != before.get(path))
    for fault in ("kill", "tear", rng.choice(["interrupt", "refuse", "fill"])):
        shutil.rmtree(root / "index")
        for path in tree(root):
            path.unlink()
        shutil.copytree(saved, root, dirs_exist_ok=True)
        at = rng.randrange(largest if fault in ("tear", "fill") else COMMANDS[command] // 2)
        done, now = faults.run(root, command, fault, at), tree(root)
        if done.code == 1:
            assert "cannot be written" in done.text.splitlines()[-1]
        for path in now.keys() | before.keys():
            if path.suffix != ".partial" and path.name[0] != "." and path.parent.name != "index":
                assert now.get(path) in (before.get(path), after.get(path)), (fault, at, path)
        assert hits(root) in found
        assert faults.run(root, command).code == 0
        assert tree(root).keys() == after.keys(), (fault, at)
        assert hits(root) == found[1]


def test_runs_at_once_on_one_model_and_one_cache_keep_every_change(root):
    new = ["hello", "music", "please", "sleep"]
    commands = [f"teach more/{word} --add --out {TAUGHT}" for word in new]
    for word in new:
        spoken(root / "more" / word, word)
    before = tree(root).keys()
    runs = [faults.start(root, each) for each in [*commands, f"forget {TAUGHT} no"]]
    assert [faults.finish(run).code for run in runs] == [0] * 5
    assert lipwise.load(root / TAUGHT).labels == (*new, "water", "yes")
    assert tree(root).keys() == before


def test_one_block_at_a_time_though_the_lock_is_deleted(tmp_path):
    (counter := tmp_path / "counter").write_text("0")

    def add(_):
        with storage.alone_with(counter):
            number = int(counter.read_text())
            with storage.replacing(counter, durable=False) as file:
                file.write(b"%d" % (number + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(60)))
    assert (counter.read_text(), os.listdir(tmp_path)) == ("60", ["counter"])  # noqa: PTH208


def test_litter_is_swept_but_not_work_in_progress(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with storage.scratch() as busy, storage.replacing(tmp_path / "busy"):
        (tmp_path / "lipwise-demo").mkdir()
        (tmp_path / "mine.partial").touch()
        kept = set(tmp_path.iterdir())
        (tmp_path / f"lipwise-{'0' * 16}.partial" / "upload").mkdir(parents=True)
        (tmp_path / f".{'0' * 16}.partial").touch()
        storage._sweep.cache_clear()  # as in another process
        with storage.scratch():
            pass
        assert set(tmp_path.iterdir()) == kept
    assert not busy.exists()


def test_a_replaced_model_keeps_its_link_and_its_permissions(root):
    (link := root / "link.lipwise").symlink_to(TAUGHT)
    (root / TAUGHT).chmod(0o640)
    lipwise.forget(link, "no")
    assert (link.is_symlink(), stat.S_IMODE(link.stat().st_mode)) == (True, 0o640)
    assert lipwise.load(root / TAUGHT).labels == ("water", "yes")


def test_a_link_under_a_name_of_our_choosing_is_not_written_through(root):
    (root / "out").mkdir()
    (root / "out" / "music70.features.npy").symlink_to(root / "text.txt")
    lipwise.features(root / "more", root / "out", pictures=False)
    assert (root / "text.txt").read_text() == "a b c\nb c a\n"


def test_no_earlier_model_is_lost_to_teaching_again(root):
    def teach(*words):
        takes = [Record(spoken(root, word), word) for word in words]
        lipwise.teach(takes, root / "m.lipwise", encoders=[root / "encoder.lipwise"])
        return {p.name: lipwise.load(p).labels for p in root.glob("m.previous*")}

    teach("no")
    teach("yes")
    both = {"m.previous.lipwise": ("no",), "m.previous-2.lipwise": ("yes",)}
    assert teach("water") == both
    assert teach("no") == both | {"m.previous.lipwise": ("water",)}


def test_an_output_never_takes_the_place_of_an_input_or_a_pipe(root):
    os.mkfifo(root / "pipe")
    before, encoder = tree(root), root / "encoder.lipwise"
    with pytest.raises(UsageError, match="also read"):
        lipwise.teach(root / "words", encoder, encoders=[encoder])
    with pytest.raises(UsageError, match="inside an index"):
        lipwise.teach(root / "words", root / "index" / "features.lipwise")
    with pytest.raises(UsageError, match="not an ARPA file"):
        lipwise.language_model(root / "words", root / "words" / "no" / "no70.wav")
    with pytest.raises(StorageError, match="pipe or a device"):
        lipwise.language_model(root / "text.txt", root / "pipe")
    assert tree(root) == before


@pytest.mark.parametrize("room", [0, 9000])
def test_sound_and_video_on_a_full_disk(room, tmp_path, capfd):
    rng, limits = np.random.default_rng(0), resource.getrlimit(resource.RLIMIT_FSIZE)
    writers = (
        lambda path: write_sound(path, [rng.normal(0, 0.1, 12_000).astype("f4")], 16_000),
        lambda path: write_video(path, rng.integers(0, 255, (8, 64, 64), "u1")),
    )
    for write in writers:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room + 300, limits[1]))
        try:
            with pytest.raises(StorageError, match="too large"):
                write(tmp_path / "out")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (capfd.readouterr().err, list(tmp_path.iterdir())) == ("", [])


def test_output_that_is_closed_or_full(root):
    def show(**options):
        command = [sys.executable, "-m", "lipwise", "models"]
        done = subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)
        return done.returncode, done.stderr

    reader, writer = os.pipe()
    os.close(reader)
    assert show(stdout=writer) == (1, "")
    os.close(writer)
    assert show(preexec_fn=lambda: os.close(1)) == (0, "")
    with Path("/dev/full").open("w") as full:
        code, message = show(stdout=full)
    assert (code, message.count("\n")) == (1, 1)
    assert "the output cannot be written" in message


def test_a_kernel_works_with_a_torn_or_a_full_cache(tmp_path):
    (tmp_path / "kernel.py").write_text(
        "import pathlib, resource, numpy\n"
        "from lipwise.kernels.compiling import Kernel\n"
        "def fill(x): x[0] += 1\n"
        "def use(): Kernel(fill, {}).compiled()(x)\n"
        "x = numpy.zeros(1)\n"
        "use()\n"
        "for file in pathlib.Path().rglob('*.nb?'): file.write_bytes(file.read_bytes()[:30])\n"
        "use()\n"
        "for file in pathlib.Path().rglob('*.nb?'): file.unlink()\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))\n"
        "use()\n"
        "assert x[0] == 3\n"
    )
    subprocess.run([sys.executable, "kernel.py"], cwd=tmp_path, check=True)
