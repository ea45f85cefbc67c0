"""Seeded damage to what lipwise stores."""

import io
import json
import sqlite3
import zipfile
from contextlib import closing, suppress

import numpy as np

VALUES = (None, True, -1, 0, 1, 3, 0.5, 10**6, 10**30, -1e308, float("nan"), float("inf"))
VALUES += ("", "x", "\0", "\ud800", "lips", [], [1], [[]], ["a", "a", "a"], {}, {"a": 1})


def pick(options, rng):
    return options[rng.integers(len(options))]


def bytes_of(content, rng):
    content, at = bytearray(content), rng.integers(len(content))
    if rng.random() < 0.15:
        return bytes(content[:at])
    content[at] = pick([0, 255, content[at] ^ 1, rng.integers(256)], rng)
    return bytes(content)


def places(value):
    """Each container in a JSON value with each of its keys; of a list, only the ends."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            if isinstance(value, dict) or key == 0 or len(value) - key <= 8:
                yield value, key
                yield from places(value[key])


def json_of(content, rng):
    whole = json.loads(content)
    owner, key = pick(list(places(whole)), rng)
    if rng.random() < 0.12:
        del owner[key]
    else:
        owner[key] = pick(VALUES, rng)
    return json.dumps(whole).encode()


def array_of(content, rng):
    array = np.atleast_1d(np.load(io.BytesIO(content)))
    spoilt = array.copy()
    with np.errstate(all="ignore"):
        odd = np.array(pick([-1, 0, 1, 99, 2**31 - 1, 1e38, np.nan, np.inf], rng)).astype(
            array.dtype
        )
        if array.size:
            spoilt.flat[rng.integers(array.size)] = odd
        kind = pick([bool, "i1", "u8", "f2", "f8", ">f4", ">i4", complex, "U3"], rng)
        shaped = [
            array[:0],
            array[1:],
            array[:1],
            array[..., :1],
            array.T,
            array[None],
            array.sum(),
        ]
        others = [array.astype(kind), np.full_like(array, odd), array[::-1], spoilt, spoilt]
        np.save(file := io.BytesIO(), pick(shaped + 2 * others, rng))
    return file.getvalue()


def file_of(name, content, rng):
    if name.endswith(".json"):
        return json_of(content, rng)
    if name.endswith(".npy") and rng.random() < 0.9:
        return array_of(content, rng)
    return bytes_of(content, rng)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, parts, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return path


def model(source, target, rng):
    """All but one kind of damage leaves the zip sound, so that its checksums hide nothing."""
    parts, how = members(source), rng.random()
    name = "model.json" if how < 0.45 else pick(list(parts), rng)
    if how > 0.95:
        target.write_bytes(bytes_of(source.read_bytes(), rng))
        return target
    if how > 0.9:
        parts[name] = parts.pop(pick(list(parts), rng))
    else:
        parts[name] = file_of(name, parts[name], rng)
    return zipped(target, parts)


def book(source, target, rng):
    """A byte of the file, or a value in one of its rows."""
    if rng.random() < 0.4:
        target.write_bytes(bytes_of(source.read_bytes(), rng))
        return
    target.write_bytes(source.read_bytes())
    with closing(sqlite3.connect(target)) as db, db, suppress(sqlite3.IntegrityError):
        table = pick(["books", "encoders", "encoders", "phrases", "takes", "takes", "sounds"], rng)
        rows = db.execute(f"SELECT * FROM {table} WHERE rowid = 1")
        (column, *_), value = pick(list(zip(rows.description, rows.fetchone(), strict=True)), rng)
        if column == "about":
            value = json_of(value, rng).decode()
        elif isinstance(value, bytes) and rng.random() < 0.7:
            value = bytes_of(value, rng)
        else:
            value = pick([None, -1, 7, 1e999, "", "x", b"\xff"], rng)
        db.execute(f"UPDATE {table} SET {column} = ? WHERE rowid = 1", [value])
