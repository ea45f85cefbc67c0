"""Damaged models, indexes and phrase books give a result or a `LipwiseError`, and nothing else."""

import io
import json
import os
import shutil
import sqlite3
import struct
import time
import zipfile
from contextlib import closing, suppress

import damage
import faults
import needs
import numpy as np
import pytest
from samples import STORED, spoken

import lipwise
from lipwise.cli.teaching import show
from lipwise.corpora import Record
from lipwise.demo import Take, film
from lipwise.errors import LipwiseError, ModelError, StorageError
from lipwise.runtime import Graph
from lipwise.web.books import Books
from lipwise.web.shelf import Shelf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:Casting complex")
SEEDS = range(int(os.environ.get("LIPWISE_FUZZ_SEEDS", 20)))
SMALL = STORED / "templates-voice.lipwise"


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    film("no", folder / "no.mp4", Take())
    return {"lips": folder / "no.mp4", "voice": spoken(folder, "no yes")}


def each_is_refused_or_works(*uses, seed):
    for use in uses:
        try:
            with suppress(LipwiseError):
                use()
        except Exception as error:
            error.add_note(f"with seed {seed}")
            raise


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.lipwise")))
def test_damaged_model_files(name, clips, tmp_path):
    path, clip = (
        tmp_path / "m.lipwise",
        clips["lips" if name in ("words", "templates-lips") else "voice"],
    )

    def use():
        if name == "features":
            return lipwise.search(clip, clip, features=path)
        if name == "encoder":
            return lipwise.teach([Record(clip, "no yes")], encoders=[path]).read(clip)
        model = lipwise.load(path)
        model.read(clip)
        model.read(clip, 0.2, 0.6, closed=True)
        return model.align(clip, "no yew")

    for seed in SEEDS:
        damage.model(STORED / f"{name}.lipwise", path, np.random.default_rng(seed))
        each_is_refused_or_works(use, lambda: show(path), seed=seed)


def test_damaged_checkpoints(tmp_path):
    torch = needs.peer("torch")
    from lipwise.training.checkpoint import Position, State, weights_of

    def fresh():
        network = torch.nn.Linear(40, 30)
        return State(network, [torch.optim.AdamW(network.parameters(), fused=True)])

    def step(state):  # which crashes the interpreter if a size is wrong
        state.network(torch.ones(40)).sum().backward()
        state.optimizers[0].step()
        state.position.step += 1

    def resume():
        (state := fresh()).load(tmp_path / "damaged")
        step(state)

    step(first := fresh())
    first.best, first.position = weights_of(first.network), Position(1, 0.5)
    first.save(tmp_path / "whole")
    for seed in range(3 * len(SEEDS)):
        damage.model(tmp_path / "whole", tmp_path / "damaged", np.random.default_rng(seed))
        each_is_refused_or_works(resume, seed=seed)


def test_damaged_indexes(clips, tmp_path):
    clip, folder = clips["voice"], tmp_path / "index"
    for seed in SEEDS:
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(STORED / "index", folder)
        rng = np.random.default_rng(seed)
        file = damage.pick([*sorted(folder.iterdir()), *[folder / "lipwise-index.json"] * 6], rng)
        file.write_bytes(damage.file_of(file.name, file.read_bytes(), rng))
        uses = (lambda: lipwise.search(clip, folder), lambda: lipwise.index(clip, folder))
        each_is_refused_or_works(*uses, seed=seed)


def test_damaged_phrase_books(clips, tmp_path):
    def use():
        books = Books(Shelf(tmp_path))
        with closing(books.shelf._db):
            json.dumps([books.all(), books.describe(1), books.shelf.deleted()])
            books.model(1).read(clips["voice"])
            books.add_phrase(1, "more")

    for seed in [*SEEDS, 45, 85, 201, 332]:
        damage.book(STORED / "books.sqlite", tmp_path / "books.sqlite", np.random.default_rng(seed))
        each_is_refused_or_works(use, seed=seed)


def test_a_damaged_book_is_named_and_can_be_deleted(tmp_path):
    with closing(sqlite3.connect(shutil.copy(STORED / "books.sqlite", tmp_path))) as db, db:
        db.execute("UPDATE takes SET frames = x'00' WHERE id = 1")
    books = Books(Shelf(tmp_path))
    sound = books.upload(SMALL, "Home")
    with pytest.raises(StorageError, match="Ward: is damaged"):
        books.describe(1)
    books.shelf.delete("books", 1)
    assert [book["id"] for book in books.all()] == [sound]
    assert books.model(sound).labels


def test_indexing_again_mends_damaged_frames(tmp_path):
    query, tapes, notices = spoken(tmp_path, "water"), tmp_path / "tapes", []
    first, _ = spoken(tapes, "no water"), spoken(tapes, "water yes")
    folder = lipwise.index(tapes, tmp_path / "index", features="mfcc").path
    description, (frames,) = folder / "lipwise-index.json", folder.glob("frames-*")
    before = {(hit.path, hit.start) for hit in lipwise.search(query, description, top=2)}
    frames.write_bytes(bytes(3000) + frames.read_bytes()[3000:])
    done = lipwise.index(tapes, description, progress=lambda news: notices.append(news.note))
    assert (done.added, done.unchanged, done.recordings) == (1, 1, 2)
    assert any(note.startswith(f"{first}: its frames") for note in notices)
    assert {(hit.path, hit.start) for hit in lipwise.search(query, folder, top=2)} == before


def header(shape):
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        file, {"descr": "<f4", "fortran_order": False, "shape": shape}
    )
    return file.getvalue()


def test_bombs_are_refused_quickly_under_a_memory_cap(tmp_path):
    parts, size = damage.members(SMALL), 200 << 20
    honest = damage.zipped(tmp_path / "honest.lipwise", parts)
    with zipfile.ZipFile(honest, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("graphs/bomb.onnx", bytes(size))
    lying = honest.read_bytes().replace(struct.pack("<I", size), struct.pack("<I", 1000))
    (tmp_path / "lying.lipwise").write_bytes(lying)
    damage.zipped(tmp_path / "huge.lipwise", parts | {"arrays/frames.npy": header((1 << 30, 8))})
    damage.zipped(tmp_path / "empty.lipwise", parts | {"arrays/more.npy": header((1 << 40, 0))})
    damage.zipped(tmp_path / "bzip2.lipwise", parts, zipfile.ZIP_BZIP2)
    damage.zipped(tmp_path / "repacked.lipwise", parts, zipfile.ZIP_DEFLATED)
    os.mkfifo(tmp_path / "pipe.lipwise")
    causes = dict.fromkeys(["lying", "huge", "empty", "bzip2"], "is damaged")
    causes |= {"honest": "unpacks to more", "pipe": "not an ordinary file", "repacked": "3 words"}
    for name, cause in causes.items():
        started = faults.start(tmp_path, f"show {name}.lipwise", "cap", 150 << 20)
        began = time.monotonic()
        assert cause in faults.finish(started).text
        assert time.monotonic() - began < 10


def test_a_graph_neither_reads_other_files_nor_loops(tmp_path, monkeypatch):
    onnx = needs.peer("onnx")

    def graph(body):
        head = '<ir_version: 9, opset_import: ["": 20]> g (float[4] x) => (float[4] y)'
        return onnx.parser.parse_model(f"{head} {body}")

    adding = graph("<float[4] w = {1, 2, 3, 4}> { y = Add(x, w) }")
    assert Graph(adding.SerializeToString())(np.zeros(4, "f4"))[0].tolist() == [1, 2, 3, 4]
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_bytes(bytes(16))
    (weight,) = adding.graph.initializer
    weight.ClearField("float_data")
    weight.data_location, place = weight.EXTERNAL, weight.external_data.add(key="location")
    for place.value in ("notes.txt", str(tmp_path / "notes.txt"), "../errors.py"):
        with pytest.raises(ModelError, match="damaged"):
            Graph(adding.SerializeToString())(np.zeros(4, "f4"))
    body = "b (int64 i, bool c, float[4] v) => (bool d, float[4] u) { d = Identity(c) u = Neg(v) }"
    looping = graph(f"<int64 n = {{3}}, bool go = {{1}}> {{ y = Loop <body = {body}> (n, go, x) }}")
    with pytest.raises(ModelError, match="damaged"):
        Graph(looping.SerializeToString())
