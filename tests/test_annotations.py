"""Writing readings out, checked with other projects' readers."""

import csv
import io
import re
import wave
from dataclasses import replace
from itertools import pairwise

import av
import pympi
import pytest
from praatio import textgrid

from lipwise.annotations import FORMATS
from lipwise.corpora import Record, records
from lipwise.errors import StorageError, UsageError
from lipwise.jobs.outputs.export import check_export, export, render
from lipwise.results import Phone, Reading, Word

AWKWARD = ["a-->b", "<b>x</b>", "R&D", "&amp;", r"{\an8}up", r"a\Nb", 'say"so"', "=1+1", "'-x"]
AWKWARD += ["item[2]:", "!no", "thé", "水", "00:00:01,000"]


def sound(path, seconds=4):
    path.parent.mkdir(parents=True, exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(16_000 * seconds))
    return path


def reading(path, text, start=0.0, step=0.3, **rest):
    texts = text.split() if isinstance(text, str) else text
    edges = [round(start + step * index, 3) for index in range(len(texts) + 1)]
    words = tuple(Word(t, a, b, 0.9) for t, a, b in zip(texts, edges, edges[1:], strict=False))
    return Reading(path, " ".join(texts), 0.9, words, **rest)


def praat(path):
    grid = textgrid.openTextgrid(str(path), False, "error")
    return {tier.name: [tuple(entry) for entry in tier.entries] for tier in grid.tiers}


def elan(path):
    file = pympi.Eaf(str(path))
    return {
        name: [(a / 1000, b / 1000, text) for a, b, text in file.get_annotation_data_for_tier(name)]
        for name in file.get_tier_names()
    }


def cues(path):
    """The times and what FFmpeg would draw, in its own markup."""
    with av.open(str(path)) as container:
        return [
            (p.pts / 1000, (p.pts + p.duration) / 1000, each.ass.decode().split(",", 8)[8])
            for p in container.demux()
            if p.size
            for each in p.decode()
        ]


@pytest.fixture
def media(tmp_path):
    return sound(tmp_path / "media" / "my talk.wav")


@pytest.fixture
def aligned(media):
    missing = Word("big", 0.9, 0.9, 0.0, reason="not said")
    words = (
        Word("Hi,", 0.5, 0.9, 0.9, phones=(Phone("HH", 0.5, 0.6), Phone("AY", 0.6, 0.9))),
        missing,
        Word("world.", 0.9, 1.5, 0.8),
        Word("Bye", 1.6, 2.5, 0.7),
    )
    unknown = (Word(None, 3.0, 3.5, 0.1, reason="poor fit"),)
    return Reading(media, "Hi, big world. Bye", 0.6, words, unknown, doubtful=(missing,))


@pytest.mark.parametrize(("format", "reader"), [("textgrid", praat), ("eaf", elan)])
def test_tiers(format, reader, aligned, tmp_path):
    (file,) = export([aligned], format, tmp_path / "out")
    assert reader(file) == {
        "utterances": [(0.5, 1.5, "Hi, big world."), (1.6, 2.5, "Bye")],
        "words": [(0.5, 0.9, "Hi,"), (0.9, 1.5, "world."), (1.6, 2.5, "Bye")],
        "phones": [(0.5, 0.6, "HH"), (0.6, 0.9, "AY")],
        "doubtful": [(0.9, 0.91, "not said: big"), (3.0, 3.5, "poor fit")],
    }
    if format == "textgrid":
        grid = textgrid.openTextgrid(str(file), True, "error")
        assert grid.maxTimestamp == grid.getTier("words").entries[-1].end == 4
    else:
        (link,) = pympi.Eaf(str(file)).media_descriptors
        assert link["MEDIA_URL"] == aligned.path.as_uri()
        assert link["RELATIVE_MEDIA_URL"] == "../media/my talk.wav"
        assert {record.path for record in records(file)} == {aligned.path}


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_cues(format, aligned, tmp_path):
    late = reading(aligned.path, "Dr. Who came", 3725.5)
    (file,) = export([late, aligned], format, tmp_path / f"a.{format}")
    assert cues(file) == [
        (0.5, 1.5, "Hi, big world."),
        (1.6, 2.5, "Bye"),
        (3725.5, 3726.4, "Dr. Who came"),
    ]


@pytest.mark.parametrize("step", [0.2, 1.5])
def test_cues_are_readable(step, media, tmp_path):
    said = reading(media, "speech that runs on and on, with never a pause at all " * 30, step=step)
    found = cues(*export([said], "srt", tmp_path))
    lines = [text.split(r"\N") for *_, text in found]
    assert " ".join(line for each in lines for line in each) == said.text
    assert max(map(len, lines)) <= 2
    assert max(len(line) for each in lines for line in each) <= 42
    assert all(0.7 <= end - start <= 7 for start, end, _ in found)
    assert all(a[1] <= b[0] for a, b in pairwise(found))


def test_ctm_and_csv_hold_many_recordings(aligned, tmp_path):
    other = reading(tmp_path / "b.wav", ["help me"])
    readings = [aligned, Reading(tmp_path / "bad.wav", error="is damaged"), other]
    assert render(readings, "ctm").splitlines() == [
        "my_talk 1 0.500 0.400 Hi, 0.900",
        "my_talk 1 0.900 0.000 big 0.000",
        "my_talk 1 0.900 0.600 world. 0.800",
        "my_talk 1 1.600 0.900 Bye 0.700",
        "b 1 0.000 0.300 help_me 0.900",
    ]
    (file,) = export(readings, "csv", tmp_path / "all.csv")
    due = [(r.path, w.text, w.start, w.end) for r in readings for w in (*r.words, *r.unknown)]
    assert [(r.path, r.text, r.start, r.end) for r in records(file)] == due


@pytest.mark.parametrize("format", FORMATS)
def test_text_stays_text(format, media):
    said = reading(media, [*AWKWARD, "two\n\nlines\x00\x1b"], step=0.2)
    due = [*AWKWARD, "two_lines" if format == "ctm" else "two lines"]
    (file,) = export([said], format, media.parent)
    assert " ".join(record.text for record in records(file, words=True)) == " ".join(due)
    if format in ("textgrid", "eaf"):
        if format == "textgrid":  # praatio would take this label for the start of a tier
            file.write_text(file.read_text("utf-8").replace("item[2]:", "?"), "utf-8")
            due[due.index("item[2]:")] = "?"
        assert [text for *_, text in (elan if format == "eaf" else praat)(file)["words"]] == due
    elif format == "csv":
        cells = [row["text"] for row in csv.DictReader(io.StringIO(file.read_text("utf-8")))]
        assert {"'=1+1", "''-x"} < set(cells)
    elif format != "ctm":
        drawn = " ".join(text for *_, text in cues(file)).replace(r"\N", " ")
        assert not re.search(r"(?<!\\)\{\\(b1|an8)", drawn)
        assert drawn.replace("\u2060", "").replace(r"\{{}", "{") == " ".join(due)


def test_rows_of_one_recording_are_merged(media, tmp_path):
    rows = [reading(media, "no", 0.4), reading(media, "yes"), reading(media, "so it is", 2)]
    rows += [rows[0], reading(media, "me too", 2.5), Reading(media, error="runs past its end")]
    (file,) = export(rows, "textgrid", tmp_path)
    tiers = praat(file)
    assert tiers["utterances"] == [(0, 0.7, "yes no"), (2, 2.9, "so it is")]
    assert tiers["words (overlap 1)"] == [(2.5, 2.8, "me"), (2.8, 3.1, "too")]
    file = file.rename(media.with_suffix(".TextGrid"))
    assert [each.text for each in records(file, sentences=True)] == ["yes no", "so it is", "me too"]
    assert [text for *_, text in cues(*export(rows, "vtt", tmp_path))] == [
        "yes no",
        "so it is",
        "me too",
    ]


@pytest.mark.parametrize("format", ["textgrid", "eaf", "csv"])
def test_speakers_are_kept(format, media):
    found = [Record(media, speaker=name) for name in ("anna", "ben")]
    rows = [reading(media, "yes"), reading(media, "no")]
    (file,) = export(rows, format, media.parent, records=found)
    assert [(r.speaker, r.text) for r in records(file)] == [("anna", "yes"), ("ben", "no")]


@pytest.mark.parametrize("format", FORMATS)
def test_nothing_was_said(format, media, tmp_path):
    assert export([Reading(media, error="is damaged")], format, tmp_path / "out") == []
    (file,) = export([Reading(media)], format, tmp_path / "out")
    if reader := {"textgrid": praat, "eaf": elan}.get(format):
        assert reader(file) == {"utterances": [], "words": []}


def test_several_recordings_need_a_folder(tmp_path):
    names = ["a.wav", "a.mp4", "A.wav", "A.wav~2.wav", "in/a.wav", "v1.2.wav"]
    found = [Record(tmp_path / name) for name in names]
    readings = [reading(record.path, f"w{index}") for index, record in enumerate(found)]
    for out in (None, tmp_path / "a.srt"):
        with pytest.raises(UsageError, match=r"6 recordings.*--out DIR"):
            check_export(found, "srt", out)
    with pytest.raises(UsageError, match="--out DIR"):
        render(readings, "eaf")
    with pytest.raises(UsageError, match="choose from srt, vtt, textgrid, eaf, ctm, csv"):
        check_export(found, "ass")
    check_export(found, "ctm")
    check_export([found[0], replace(found[0], start=1), replace(found[1], fault="bad")], "srt")
    files = export(readings, "srt", tmp_path / "out")
    assert len({str(file).casefold() for file in files}) == 6
    assert [cues(file)[0][2] for file in files] == [f"w{index}" for index in range(6)]
    assert files[-2:] == [tmp_path / "out" / "in" / "a.srt", tmp_path / "out" / "v1.2.srt"]
    assert len({line.split()[0] for line in render(readings, "ctm").splitlines()}) == 6


def test_a_users_file_is_never_replaced(media, tmp_path):
    found, first, second = [Record(media)], reading(media, "one"), reading(media, "two")
    for out in (media.parent, media.with_suffix(".vtt"), tmp_path / "out"):
        export([first], "vtt", out)
        (file,) = export([second], "vtt", out)  # its own may be
        corrected = file.read_text().replace("two", "too")
        file.write_text(corrected)
        with pytest.raises(UsageError, match="lipwise did not write it"):
            check_export(found, "vtt", out)
        with pytest.raises(UsageError, match="lipwise did not write it"):
            export([first], "vtt", out)
        assert file.read_text() == corrected
        file.unlink()
    (named := tmp_path / "named.vtt").write_text("old")
    assert cues(*export([first], "vtt", named))[0][2] == "one"


@pytest.mark.parametrize("format", ["csv", "eaf"])
def test_an_input_is_never_replaced(format, media, tmp_path):
    (file,) = export([reading(media, "one")], format, tmp_path / f"list.{format}")
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(UsageError, match="is part of DATA"):
        check_export(records(file), format, tmp_path / "link" / file.name)


def test_answers_do_not_displace_a_transcript(media):
    media.with_suffix(".txt").write_text("the truth")
    export([reading(media, "a guess")], "textgrid", media.parent)
    assert [record.text for record in records(media.parent, sentences=True)] == ["the truth"]


def test_unusable_places(media):
    with pytest.raises(UsageError, match="is no folder"):
        check_export([Record(media)], "srt", media)
    with pytest.raises(StorageError, match="cannot be written"):
        check_export([Record(media)], "srt", media / "inside")
