"""Folders and manifests, as people really keep them."""

import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipwise.corpora import records
from lipwise.errors import DataError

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


@settings(derandomize=True, deadline=None, database=None)
@given(st.text('ab1.,;:"\\/ \t\r\n\0é'))
def test_any_text_gives_records_or_a_data_error(tmp_path_factory, text):
    manifest = written(tmp_path_factory.getbasetemp(), f"path,start,text\n{text}")
    try:
        found = records(manifest)
    except DataError:
        return
    assert found
    assert all(record.path.is_absolute() for record in found)


def test_folder_per_word(tmp_path):
    decomposed = unicodedata.normalize("NFD", "thé")
    names = [f"{decomposed}/10.MOV", f"{decomposed}/2.mp4", "yes/monday/a.webm", "yes/cover.jpg"]
    names += ["yes/take/1.png", "yes/take/2.png", "yes/notes.txt", "yes/._a.mp4", "yes/Thumbs.db"]
    for name in [*names, ".DS_Store", "__MACOSX/yes/a.mp4", "loose.mp4"]:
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
