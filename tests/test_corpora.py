"""Folders and manifests, as people really keep them."""

import csv
import unicodedata
import wave

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lipwise
from lipwise.corpora import Record, records, require_labels
from lipwise.corpora.pictures import read_captioned
from lipwise.errors import DataError
from lipwise.tables import table_bytes, write_table

EXPECTED = [("a b.mp4", "NA", 0.5, 61.25, "007"), ("c.mp4", "thé", None, None, None)]
MANIFESTS = {
    "clean": "path,text,start,end,speaker\nv/a b.mp4,NA,0.5,61.25,007\nv/c.mp4,thé,,,\n",
    "excel": "\ufeffPath;TEXT;Start;End;Speaker\r\n"
    "v\\a b.mp4;NA;0,5;61,25;007\r\nv\\c.mp4;thé;;;\r\n",
    "tabs": "text\tpath\tstart\tend\tspeaker\nNA\tv/a b.mp4\t.5\t1:01.25\t007\nthé\tv/c.mp4\n",
    "titled": "My clips,,\n\npath,text,start,end,speaker,notes\n,,,\n"
    'v/a b.mp4,NA,5E-01,00:01:01.250,007,"two\nlines"\n\nv/c.mp4,the\u0301,,,,,\n',
    "typed": "path, text, start, end, speaker\r"
    '"v/a b.mp4", "NA", 0.5 , 61.25, "007" \rv/c.mp4, thé ',
}


def summary(data):
    return [(r.path.name, r.text, r.start, r.end, r.speaker) for r in records(data)]


def written(folder, text):
    (folder / "list.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "list.csv"


@pytest.mark.parametrize("form", MANIFESTS)
def test_manifest_forms(form, tmp_path):
    manifest = written(tmp_path, MANIFESTS[form])
    assert summary(manifest) == EXPECTED
    assert records(manifest)[0].path == tmp_path / "v" / "a b.mp4"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no column named path"),
        ("file,text\na.mp4,yes", "no column named path"),
        ("path,text\n", "no rows"),
        ("path,text,Text\na.mp4,yes,no", "two columns named text"),
        ('path,text\na.mp4,yes\nb.mp4,"no\nc.mp4,yes', "line 3.*quotation"),
        ("path,text\na.mp4,thé".encode("cp1252"), "UTF-8"),
        ("\ufeffpath,text\na.mp4,thé".encode().decode("latin-1"), "took it for Latin-1"),
    ],
)
def test_unusable_manifest(text, cause, tmp_path):
    with pytest.raises(DataError, match=f"list.csv.*{cause}"):
        records(written(tmp_path, text))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.mp4,0,5,1,5,yes", "more cells"),
        ("a.mp4,soon,1,yes", "start is 'soon'"),
        ("a.mp4,0,nan,yes", "end is 'nan'"),
        (",0,1,yes", "names no recording"),
    ],
)
def test_bad_row_is_named_and_spares_the_rest(row, cause, tmp_path):
    bad, good = records(written(tmp_path, f"path,start,end,text\n\n{row}\nb.mp4,0,1,no"))
    assert cause in bad.fault
    assert bad.row.endswith("list.csv, line 3")
    assert good.fault is None


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        *[(cell, 1234.5) for cell in ("1,234.5", "1.234,5", "1\u202f234,5", "20:34,5", "1234.5 s")],
        ("\uff11\uff0e\uff15", 1.5),
        ("12:01:04 AM", 64),
        ("01:04:00", 3840),
        ("NA", None),
    ],
)
def test_times(cell, seconds, tmp_path):
    (record,) = records(written(tmp_path, f"sep=;\npath;start\na.wav;{cell}"))
    assert (record.start, record.fault) == (seconds, None)


@pytest.mark.parametrize(
    ("length", "cells", "due"),
    [
        # 0:01, 1:04, 1:04.5 and 25:30, as LibreOffice saves them in American English and in German
        (1600, ("12:01:00 AM", "01:04:00 AM", "01:04.50", "25:30:00"), [1, 64, 64.5, 1530]),
        (1600, ("00:01:00", "01:04:00", "1:04.5", "25:30:00"), [1, 64, 64.5, 1530]),
        (570, ("00:00:00", "00:05:00", "00:05:00", "00:10:00"), [0, 300, 300, 600]),
        # Signs of both: only one is far past the end, or another was typed with its hours.
        (1200, ("00:05:00", "00:10:00", "00:30:00", "01:04:00"), [None] * 4),
        (600, ("00:00:07", "00:00:09", "00:00:20", "01:00:00"), [7, 9, None, None]),
    ],
)
def test_minutes_that_a_spreadsheet_took_for_hours(length, cells, due, tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 1, 1000, 0, "NONE", ""))
        file.writeframes(bytes(1000 * length))
    found = records(written(tmp_path, "path;start;end\na.wav;{};{}\na.wav;{};{}".format(*cells)))
    assert [time for record in found for time in (record.start, record.end)] == due
    assert all("for hours" in record.fault for record in found if record.start is None)


@pytest.mark.parametrize(
    "cell",
    [
        "clips/thé 50%.mp4",
        "Clips\\THÉ 50%.MP4",
        "C:\\Users\\anna\\My words\\clips\\thé 50%.mp4",
        '"""C:\\my words\\clips\\thé 50%.mp4"""',
        "/Users/anna/my words/clips/thé 50%.mp4",
        "file:///C:/my%20words/clips/th%C3%A9%2050%25.mp4",
    ],
)
def test_paths_from_other_machines(cell, tmp_path):
    clip = tmp_path / "my words" / "clips" / "the\u0301 50%.mp4"
    clip.parent.mkdir(parents=True)
    clip.touch()
    found, lost = records(written(clip.parents[1], f"path\n{cell}\nD:\\other\\clips\\{clip.name}"))
    assert (found.path, lost.path.exists()) == (clip, False)


@pytest.mark.parametrize(
    "names",
    [
        ("C:/corpus/s1/video/e.wav", "C:/corpus/s2/video/e.wav"),
        ("{}/s1/video/e.wav",),  # deleted from a folder that is still there
        ("E.wav", "e.wav"),
    ],
)
def test_a_missing_file_is_not_taken_for_another(names, tmp_path):
    for speaker in ("s1", "s2"):
        (folder := tmp_path / speaker / "video").mkdir(parents=True)
    (folder / "e.wav").touch()
    missing, *_ = records(written(folder, "\n".join(["path", *names]).format(tmp_path)))
    assert missing.path != folder / "e.wav"


def test_labels_that_excel_could_not_save(tmp_path):
    lost, kept = require_labels(records(written(tmp_path, "path,text\na.mp4,?? ???\nb.mp4,?")))
    assert ("CSV UTF-8" in lost.fault, kept.fault) == (True, None)


CHANGED = ["007", "1e5", "1/2", "TRUE", "=1+1", "-x", "1.50", "5%", "1:30", "SEPT2", "3月1日", "١٢"]
UNCHANGED = ["7", "s1", "p225", "may", "1st", "NA", "'tis", "水", 'say "so", then']


def test_a_table_guards_only_what_a_spreadsheet_would_change():
    content = table_bytes(["text"], [[text] for text in (*CHANGED, *UNCHANGED, 21599.123, 0.5)])
    cells = [cell for (cell,) in csv.reader(content.decode().splitlines())]
    guarded = [f"'{text}" for text in CHANGED]
    assert cells == ["\ufefftext", *guarded, *UNCHANGED, "21599.1230", "0.5"]
    assert table_bytes(["text"], [["yes"]]) == b"text\nyes\n"


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*CHANGED, *UNCHANGED, *"' ,;\"\t"]), max_size=3).map("".join),
    st.text('a \n%"\\,é\ufeff\udce9', min_size=1),
    st.integers(0, 21_600_000),
)
def test_a_table_is_read_back_unchanged(tmp_path_factory, text, name, milliseconds):
    folder = tmp_path_factory.getbasetemp() / "tabled"
    folder.mkdir(exist_ok=True)
    record = Record(folder / name, text, milliseconds / 1000, speaker=text)
    record.path.touch()
    row = {key: getattr(record, key) for key in ("path", "text", "start", "speaker")}
    write_table(folder / "list.csv", [row])
    (back,) = records(folder / "list.csv")
    assert {key: getattr(back, key) for key in row} == row


def test_folder_per_word(tmp_path):
    decomposed = unicodedata.normalize("NFD", "thé")
    names = [f"{decomposed}/10.MOV", f"{decomposed}/2.mp4", "yes/monday/a.webm", "yes/cover.jpg"]
    names += ["yes/take/1.png", "yes/take/2.png", "yes/notes.txt", "yes/._a.mp4", "yes/Thumbs.db"]
    names += ["yes/desktop.ini", "yes/a.mp4:Zone.Identifier", "yes/a.eaf.001", "yes/a.txt~"]
    for name in [
        *names,
        "System Volume Information/a.dat",
        ".DS_Store",
        "__MACOSX/yes/a.mp4",
        "loose.mp4",
    ]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "yes" / "loop").symlink_to(tmp_path)
    assert [row[:2] for row in summary(tmp_path)] == [
        ("loose.mp4", None),
        ("2.mp4", "thé"),
        ("10.MOV", "thé"),
        ("a.webm", "yes"),
        ("take", "yes"),
    ]


def test_links_lead_neither_up_nor_round(tmp_path):
    root, inner = tmp_path / "words", [tmp_path / "words" / "yes" / str(k) for k in range(12)]
    for folder in (*inner, tmp_path / "other"):
        folder.mkdir(parents=True)
        (folder / "a.mp4").touch()
        (folder / "a.jpg").touch()
    for folder in inner:
        for target in (*inner, tmp_path):
            (folder / f"to {target.name}").symlink_to(target)
    (root / "yeah").symlink_to(root / "yes")
    assert [record.text for record in records(root, words=True)] == ["yeah"] * 12 + ["yes"] * 12
    assert len(read_captioned(root)) == 24


def test_one_label_in_either_unicode_form(pair, tmp_path):
    composed, decomposed = "thé 50% 한", unicodedata.normalize("NFD", "thé 50% 한")
    (pair / "yes").rename(pair / decomposed)
    (pair / composed).mkdir()
    (pair / decomposed / "0.mp4").rename(pair / composed / "take.MP4")
    model = lipwise.teach(pair, tmp_path / "my.lipwise")
    assert sorted(model.labels) == ["no", composed]
    listed = written(pair, f"path,text\n{composed}/take.mp4,{decomposed}")
    assert model.evaluate(listed, closed=True).accuracy.right == 1
    lipwise.forget(tmp_path / "my.lipwise", examples=[f"{decomposed}/1.mp4"])
    assert list(lipwise.forget(tmp_path / "my.lipwise", decomposed).labels) == ["no"]
