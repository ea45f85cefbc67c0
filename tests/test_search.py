"""Search by example, and the index, on a synthetic voice."""

import csv
import json
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest
from distributed import LocalCluster
from voices import RATE, say, spaced, write

import lipwise
from lipwise.corpora import Record, records
from lipwise.errors import DataError, UsageError
from lipwise.explore.index import Index
from lipwise.jobs.choices import check_features_target

SAID = {
    "a": ["water", "help", "music", "yes"],
    "b": ["no", "music", "please", "water"],
    "c": ["hello", "water", "sleep"],
}
KILLED = """
import os, signal, sys, lipwise, lipwise.jobs.exploring.index as job
from lipwise.explore.index import Writer

def add(self, entry, frames, add=Writer.add):
    add(self, entry, frames)
    if entry.path.endswith("c.wav"):
        self._file.flush()
        os.kill(os.getpid(), signal.SIGKILL)

job._COMMIT_EVERY, Writer.add = 0, add
lipwise.index(*sys.argv[1:])
"""


@cache
def sentence(name):
    return spaced([say(word, ord(name) + k) for k, word in enumerate(SAID[name])])


def places(word):
    return {n: sentence(n)[1][words.index(word)] for n, words in SAID.items() if word in words}


def assert_found(hits, word):
    expected = places(word)
    best = {hit.path.stem: (hit.start, hit.end) for hit in list(hits)[: len(expected)]}
    assert best.keys() == expected.keys()
    for name, times in expected.items():
        assert best[name] == pytest.approx(times, abs=0.1)


@pytest.fixture
def tapes(tmp_path):
    for name in SAID:
        write(tmp_path / "field" / "tapes" / f"{name}.wav", sentence(name)[0])
    return tmp_path / "field" / "tapes"


@pytest.fixture(scope="module")
def asked(tmp_path_factory):
    """Two takes each of two words, with a second of silence on both sides."""
    root = tmp_path_factory.mktemp("asked")
    for word in ("music", "water"):
        for take in range(2):
            write(root / word / f"{take}.wav", spaced([say(word, take, pitch=135)], gap=1)[0])
    return root


@pytest.fixture
def water(asked):
    return asked / "water" / "0.wav"


def test_a_file_a_span_and_several_examples(asked, water, tapes):
    found = lipwise.search(water, tapes, top=5)
    assert_found(found, "water")
    assert found.queries[0].examples[0].start == pytest.approx(1, abs=0.1)
    assert [hit.score for hit in found] == sorted((hit.score for hit in found), reverse=True)
    assert len(found.hits) == 5
    start, end = places("music")["a"]
    assert_found(lipwise.search(tapes / "a.wav", tapes, start=start, end=end), "music")
    assert {hit.query for hit in lipwise.search(asked, tapes)} == {0, 1, 2, 3}
    joined = lipwise.search(asked, tapes, join=True, feedback=True)
    assert [(q.text, len(q.examples)) for q in joined.queries] == [("music", 2), ("water", 2)]
    for query in joined.queries:
        assert_found((hit for hit in joined if hit.query == query.number), query.text)
    assert_found(lipwise.search(water, tapes, features="mfcc"), "water")


def test_hits_keep_to_rows_and_do_not_overlap(water, tapes):
    path, (start, end) = tapes / "a.wav", places("water")["a"]
    middle = round((start + end) / 2, 3)
    halves = [Record(path, end=middle), Record(path, start=middle)]
    assert not any(hit.start < middle < hit.end for hit in lipwise.search(water, halves, top=50))
    found = lipwise.search(water, [Record(path), Record(path, end=2), Record(path)], top=50)
    edges = np.ravel(sorted((hit.start, hit.end) for hit in found))
    assert (np.diff(edges) >= 0).all()


def test_by_lips_and_by_both(talker, clip, tmp_path):
    takes = [talker / "train" / word / "0.mp4" for word in ("no", "water", "yes")]
    assert lipwise.search(clip, takes).hits[0].path == takes[1]
    takes = [write(tmp_path / f"{t.parent.name}.mkv", say(t.parent.name), video=t) for t in takes]
    query = write(tmp_path / "query.mkv", say("water", 1), video=clip)
    assert lipwise.search(query, takes, use="both").hits[0].path == takes[1]
    assert lipwise.search(clip, takes).hits[0].path == takes[1]  # a silent film
    assert lipwise.search(clip, takes, features="encoder").hits[0].path == takes[1]


def test_what_cannot_be_searched(water, tapes, tmp_path):
    silent = write(tmp_path / "silent.wav", np.zeros(RATE))
    long = write(tmp_path / "long.wav", np.tile(sentence("a")[0], 7))
    for query, options, problem in (
        (silent, {}, "nothing is said"),
        (water, {"start": 0.1, "end": 0.6}, "nothing is said at 0.1-0.6 s"),
        (long, {}, "over the limit"),
        (tmp_path / "none.wav", {}, "does not exist"),
    ):
        with pytest.raises(DataError, match=problem):
            lipwise.search(query, tapes, **options)
    for options in ({"top": 0}, {"start": 2, "end": 1}, {"start": float("nan")}):
        with pytest.raises(UsageError):
            lipwise.search(water, tapes, **options)
    found = lipwise.search(tapes / "a.wav", Record(water, start=1, end=1.5))
    assert not found.hits
    assert "twice as long" in found.errors[0]
    assert lipwise.search(water, silent).hits[0].score < 0.1


def test_the_commands(cli, water, tapes, tmp_path):
    (tapes / "broken.wav").write_bytes(b"no sound")
    made = cli("index", tapes, "--out", tmp_path / "index", "--json", without=["torch"])
    assert (made.code, made.json[0]["added"]) == (1, 3)
    assert "broken.wav" in made.err
    truth, queries, out = tmp_path / "words.csv", tmp_path / "queries.csv", tmp_path / "hits"
    rows = [
        f"{tapes / name}.wav,{start},{end},{word}"
        for name, words in SAID.items()
        for word, (start, end) in zip(words, sentence(name)[1], strict=True)
    ]
    truth.write_text("\n".join(["path,start,end,text", *rows]))
    queries.write_text(f"path,start,end,text\n{rows[0]}\nnone.wav\n{water},,,Water")
    options = ("--top", 4, "--json", "--out", out, "--truth", truth)
    done = cli("search", queries, tmp_path / "index", *options, without=["torch", "numba", "faiss"])
    assert done.code == 1
    assert [hit["query"] for hit in done.json] == [0] * 4 + [2] * 4
    assert list(done.json[0]) == ["query", "path", "start", "end", "score"]
    assert "queries.csv, line 3" in done.err
    figures = dict(line.split()[:2] for line in done.err.splitlines())
    assert (figures["MAP"], figures["P@10"], figures["P@N"]) == ("100.0%", "25.0%", "100.0%")
    with (out / "hits.csv").open() as file:
        assert [float(row["end"]) for row in csv.DictReader(file)] == [h["end"] for h in done.json]
    assert len(records(out / "hits.csv")) == 8
    assert {"index.html", "c.TextGrid", "c.eaf"} <= {path.name for path in out.rglob("*")}
    lipwise.search(water, tapes / "a.wav", out=out, formats=["eaf"])
    assert [path.name for path in (out / "tiers").glob("[!.]*")] == ["a.eaf"]
    (out / "hits.csv").write_text("my notes")
    with pytest.raises(UsageError, match=r"hits\.csv"):
        lipwise.search(water, tapes, out=out)


def test_an_index_follows_its_recordings(water, tapes, tmp_path, monkeypatch):
    def update(data=tapes, folder=tapes / "index", **options):
        done = lipwise.index(data, folder, **options)
        assert not done.errors
        return done.added, done.replaced, done.unchanged, done.removed

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert update(tapes / "a.wav") == (1, 0, 0, 0)
    assert update() == (2, 0, 1, 0)
    assert not list((tmp_path / "cache" / "lipwise" / "signals").iterdir())
    opened, before = Index(tapes / "index"), lipwise.search(water, tapes).hits
    assert lipwise.search(water, tapes / "index").hits == before
    (tapes / "a.wav").touch()
    assert update() == (0, 0, 3, 0)
    for name in "bca":  # so much is replaced that the frames are written anew
        write(tapes / f"{name}.wav", sentence(name)[0][::-1])
        assert update() == (0, 1, 2, 0)
    assert len(Index(tapes / "index").archive) < 1.34 * len(opened.archive)
    assert len(list((tapes / "index").glob("frames*"))) == 1
    assert lipwise.search(water, opened).hits == before
    assert lipwise.search(water, tapes / "index").hits[0].score < before[2].score

    moved = tmp_path / "moved"
    shutil.move(tapes, moved, shutil.copy)
    assert {hit.path.parent for hit in lipwise.search(water, moved / "index")} == {moved}
    (moved / "a.wav").rename(moved / "z.wav")
    (moved / "b.wav").unlink()
    assert update(moved, moved / "index") == (0, 0, 2, 0)
    assert update(moved, moved / "index", prune=True) == (0, 0, 2, 1)
    assert {hit.path.stem for hit in lipwise.search(water, moved / "index")} == {"c", "z"}


def test_hits_in_a_recording_that_was_cut_since_are_warned_of(water, tapes, tmp_path):
    folder, updates = lipwise.index(tapes, tmp_path / "index").path, []
    (tapes / "b.wav").touch()
    write(tapes / "a.wav", sentence("a")[0][RATE:])
    lipwise.search(water, folder, progress=updates.append)
    assert [each.note.partition(":")[0] for each in updates if each.notice] == [
        str(tapes / "a.wav")
    ]


def test_lists_grow_with_an_index(water, tapes, tmp_path, monkeypatch):
    monkeypatch.setattr("lipwise.explore.index._LEAST_PART", 100)
    for name in SAID:
        lipwise.index(tapes / f"{name}.wav", tmp_path / "index")
    index = Index(tmp_path / "index")
    assert index.listed == len(index.archive)
    assert len(list(index.path.glob("*.codes.npy"))) == len(index.lists) < 3
    monkeypatch.setattr("lipwise.explore.search._EFFORT", 3)
    monkeypatch.setattr("lipwise.explore.search._PLACES_EACH", 1)
    assert lipwise.search(water, index, top=1).hits[0] in lipwise.search(water, tapes, top=3)
    np.save(next(index.path.glob("*.bounds.npy")), np.arange(2))
    with pytest.raises(DataError, match="damaged"):
        Index(index.path)


def test_what_an_index_refuses(water, tapes, tmp_path):
    folder = lipwise.index(tapes, tmp_path / "index", features="mfcc").path
    assert_found(lipwise.search(water, folder), "water")
    for options in ({"features": "encoder"}, {"use": "lips"}):
        with pytest.raises(UsageError, match="leave out"):
            lipwise.search(water, folder, **options)
        with pytest.raises(UsageError, match="leave out"):
            lipwise.index(tapes, folder, **options)
    for taken in (tapes, water):
        with pytest.raises(UsageError, match="not an index"):
            lipwise.index(tapes, taken)
    assert len(list(tapes.iterdir())) == 3
    description = folder / "lipwise-index.json"
    about = json.loads(description.read_text())
    for file, content, problem in (
        (description, json.dumps(about | {"format": 2}), "newer lipwise"),
        (description, json.dumps(about | {"frames": "../field/tapes/a.wav"}), "damaged"),
        (description, json.dumps(about | {"entries": about["entries"][::-1]}), "damaged"),
        (description, json.dumps(about | {"entries": [["a", "0", None, 0, 9, 0]]}), "damaged"),
        (description, "{", "damaged"),
        (folder / about["frames"], "short", "damaged"),
        (folder / "features.lipwise", "", "damaged"),
    ):
        whole = file.read_bytes()
        file.write_text(content)
        with pytest.raises(DataError, match=problem):
            lipwise.search(water, folder)
        with pytest.raises(DataError, match=problem):
            lipwise.index(tapes, folder)
        file.write_bytes(whole)


def test_outputs_are_neither_recordings_nor_each_others_place(asked, water, tapes, tmp_path):
    words = shutil.copytree(asked, tmp_path / "words")
    index = lipwise.index(tapes, words / "index").path
    hits = lipwise.search(water, index, out=words / "hits").page.parent
    found = lipwise.discover(tapes, words / "found").page.parent
    before = {path: path.read_bytes() for path in words.rglob("*") if path.is_file()}
    for folder, what in ((index, "an index"), (hits, "the hits"), (found, "the results")):
        with pytest.raises(DataError, match=f"holds {what}.*, not recordings"):
            lipwise.discover(folder, tmp_path / "new")
        if folder != found:
            with pytest.raises(UsageError, match=f"holds {what}"):
                lipwise.discover(tapes, folder)
        if folder != hits:
            with pytest.raises(UsageError, match=f"holds {what}"):
                lipwise.search(water, tapes, out=folder)
    for given in ((hits / "hits.csv", index), (water, hits / "hits.csv")):
        with pytest.raises(UsageError, match="would be lost"):
            lipwise.search(*given, out=hits)
    with pytest.raises(UsageError, match="inside an index"):
        check_features_target(index / "features.lipwise")
    assert {path: path.read_bytes() for path in words.rglob("*") if path.is_file()} == before
    assert not (tmp_path / "new").exists()
    assert {record.text for record in records(words, every_label=True)} == {"music", "water"}


def test_a_kill_or_a_full_disk_leaves_the_index_whole(cli, water, tapes, tmp_path):
    folder = lipwise.index(tapes / "a.wav", tmp_path / "index").path
    before, (frames,) = lipwise.search(water, folder).hits, folder.glob("frames*")
    expected, size = lipwise.search(water, tapes).hits, frames.stat().st_size

    def fill():  # the sound is in the cache by now, so the index is what meets the limit
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 1000, size + 1000))

    failed = cli("index", tapes, "--out", folder, preexec_fn=fill)
    assert failed.code == 1
    assert f"{folder}: cannot be written" in failed.err
    assert lipwise.search(water, folder).hits == before
    killed = subprocess.run([sys.executable, "-c", KILLED, tapes, folder])
    assert killed.returncode == -signal.SIGKILL
    assert {hit.path.stem for hit in lipwise.search(water, folder)} == {"a", "b"}
    assert lipwise.index(tapes, folder).added == 1
    assert lipwise.search(water, folder).hits == expected


def test_runs_at_once(water, tapes, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lipwise.index, sorted(tapes.iterdir()), [tmp_path / "index"] * 3))
    assert_found(lipwise.search(water, tmp_path / "index"), "water")


def test_a_cluster_makes_the_same_index(water, tapes, tmp_path, monkeypatch):
    (tapes / "broken.wav").write_bytes(b"no sound")
    alone = lipwise.search(water, tapes)
    with LocalCluster(n_workers=1, threads_per_worker=2, dashboard_address=None) as cluster:
        monkeypatch.setattr("lipwise.streams.features.Features.passage", None)  # only here
        done = lipwise.index(tapes, tmp_path / "index", cluster=cluster.scheduler_address)
    monkeypatch.undo()
    assert done.errors == alone.errors != ()
    assert lipwise.search(water, done.path).hits == alone.hits
