"""Training on several processes, through a kill, and with a Dask cluster."""

import os
import signal
import socket
import subprocess
import sys

import numpy as np
import pytest
from clips import same_weights
from distributed import LocalCluster

import lipwise
from lipwise.errors import LipwiseError

RANK = """
import os, sys, numpy
from lipwise.cli import main
from lipwise.training import loop
from lipwise.training.checkpoint import weights_of

def fit(state, *others, fit=loop.fit):
    fit(state, *others)
    numpy.savez(f"rank{os.environ['RANK']}.npz", **weights_of(state.network))

loop.fit = fit
main()
"""
KILLED = """
import os, signal, sys, lipwise
from lipwise.training import loop

def kill(progress):
    if progress.stage == "Training" and progress.done > 0.5:
        os.kill(os.getpid(), signal.SIGKILL)

loop._SAVE_EVERY = 0
data, out, arch, curves = sys.argv[1:]
lipwise.train(data, out, arch=arch, epochs=10, curves=curves, progress=kill)
"""


def test_two_processes_reach_the_same_weights(model, talker, tmp_path):
    (tmp_path / "rank.py").write_text(RANK)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    launch += ["--master-addr", "127.0.0.1", "--master-port", str(port), "rank.py"]
    train = ["train", talker / "train", "--out", "m.lipwise", "--epochs", "80", "--minutes", "10"]
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else None
    done = subprocess.run([*launch, *train], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("Wrote")) == (0, 1), done.stderr
    with np.load(tmp_path / "rank0.npz") as first, np.load(tmp_path / "rank1.npz") as second:
        assert all(np.array_equal(first[name], second[name]) for name in first)
    together = lipwise.load(tmp_path / "m.lipwise")
    assert not same_weights(together, model)
    scores = [each.evaluate(talker / "test", closed=True).accuracy for each in (together, model)]
    assert abs(scores[0].right - scores[1].right) <= 1


def test_a_killed_run_ends_as_an_unbroken_one(pair, tmp_path):
    arch = "lean mixed_precision=float16 dropout_from=0.7 optimizer=sgd width=16"
    out, curves, unbroken = (tmp_path / name for name in ("m.lipwise", "m.csv", "whole.csv"))
    killed = subprocess.run([sys.executable, "-c", KILLED, pair, out, arch, curves])
    assert killed.returncode == -signal.SIGKILL
    notes = []
    resumed = lipwise.train(pair, out, arch=arch, epochs=10, curves=curves, progress=notes.append)
    assert any("Resuming" in note.note for note in notes)
    whole = lipwise.train(pair, tmp_path / "w.lipwise", arch=arch, epochs=10, curves=unbroken)
    assert resumed.path.read_bytes() == whole.path.read_bytes()
    assert curves.read_text() == unbroken.read_text()


def test_workers_change_nothing_and_bfloat16_still_learns(pair, talker, tmp_path):
    """On two words only, since a CPU without bfloat16 is very slow at it."""

    def train(name, epochs=8, **options):
        return lipwise.train(pair, tmp_path / name, epochs=epochs, **options)

    plain = train("a.lipwise")
    assert same_weights(plain, train("b.lipwise", workers=2))
    half = {"settings": {"mixed_precision": "bfloat16"}}
    assert not same_weights(plain, train("c.lipwise", **half))
    scores = train("d.lipwise", 60, **half).evaluate(talker / "test", closed=True).words
    assert scores["no"].share == scores["yes"].share == 1


def test_a_cluster_yields_the_same_crops(pair, tmp_path, monkeypatch):
    (pair / "no" / "broken.mp4").write_bytes(b"not a video")
    alone = lipwise.crop(pair, tmp_path / "alone")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        monkeypatch.setattr("lipwise.streams.lips.MouthCutter.push", None)  # only here
        shared = lipwise.crop(pair, tmp_path / "shared", cluster=cluster.scheduler_address)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "another"))
        lipwise.train(pair, tmp_path / "m.lipwise", epochs=1, cluster=cluster.scheduler_address)
    assert [each.error for each in shared] == [each.error for each in alone]
    assert sum(each.error is None for each in shared) == 6
    for ours, theirs in zip(alone, shared, strict=True):
        assert ours.error or ours.crops.read_bytes() == theirs.crops.read_bytes()
    monkeypatch.setattr("lipwise.jobs.cluster._CONNECTING", 0.2)
    with pytest.raises(LipwiseError, match="no Dask scheduler answers"):
        lipwise.crop(pair, tmp_path / "none", cluster=cluster.scheduler_address)
