"""The folder that discovery writes: its tables, its tiers, and the way from names to `teach`."""

import csv
import shutil
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
from praatio import textgrid as praat
from pympi import Eaf
from voices import RATE, say, spaced, write

import lipwise
from lipwise.annotations import textgrid
from lipwise.annotations.tiers import Interval, Tier
from lipwise.corpora import Record, records
from lipwise.errors import DataError, UsageError
from lipwise.jobs.outputs.findings import check_folder, write_findings
from lipwise.jobs.outputs.marking import write_tiers
from lipwise.results import Token

OURS = Tier(
    "words", (Interval(0.5, 0.9, 'a "b"'), Interval(0.7, 1, "ماء"), Interval(900, 901, "c"))
)


@pytest.fixture
def sound(tmp_path):
    return write(tmp_path / "field" / "day #1.wav", np.zeros(RATE))


@pytest.fixture
def tokens(tmp_path):
    """Cluster 0 is seven takes of "water", 1 is "no" and 2 is "water" again. Later is better."""
    words = ["water"] * 7 + ["no"] * 2 + ["water"]
    whole, times = spaced([say(word, seed) for seed, word in enumerate(words)])
    path = write(tmp_path / "field" / "ماء, 100%.wav", whole)
    clusters = [0] * 7 + [1, 1, 2]
    return [
        Token(path, *times[n].round(3), k, n / 10 - 0.2, "=anna") for n, k in enumerate(clusters)
    ]


def found(tokens, out, **options):
    given = [Record(path) for path in {token.path for token in tokens}]
    return write_findings(tokens, out, records=given, lips=False, **options).parent


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def name(out, *names, separator=",", to="names.csv"):
    lines = [row | {"name": n} for row, n in zip(rows(out / "names.csv"), names, strict=True)]
    with (out / to).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([lines[0], *(r.values() for r in lines)])


def test_overlapping_intervals_get_a_tier_of_their_own(sound, tmp_path):
    grid, eaf = write_tiers({sound: [OURS]}, tmp_path / "out.eaf")
    tiers = praat.openTextgrid(grid, False).tiers
    assert {t.name: [e.label for e in t.entries] for t in tiers} == {
        "words": ['a "b"', "c"],
        "words (overlap 1)": ["ماء"],
    }
    document = Eaf(eaf)
    assert document.get_annotation_data_for_tier("words (overlap 1)") == [(700, 1000, "ماء")]
    (link,) = document.media_descriptors
    assert (link["MEDIA_URL"], link["RELATIVE_MEDIA_URL"]) == (
        sound.as_uri(),
        "../field/day #1.wav",
    )
    with pytest.raises(UsageError, match="has no tiers"):
        write_tiers({sound: [OURS]}, tmp_path, ["srt"])


def test_every_textgrid_is_copied_whole(data, sound, tmp_path):
    def peer(path):
        return praat.openTextgrid(path, False, "silence", "rename").tiers

    for original in sorted((data / "formats" / "textgrid").glob("*/*.TextGrid")):
        given = [Record(sound, source=original)]
        (copy,) = write_tiers({sound: [OURS]}, tmp_path / "out", ["textgrid"], records=given)
        *theirs, first, second = textgrid.read(copy).tiers
        assert tuple(theirs) == textgrid.read(original).tiers, original
        assert {first.name, second.name}.isdisjoint(tier.name for tier in theirs)
        *kept, first, _ = peer(copy)
        assert tuple(kept) == peer(original), original
        assert [tuple(e) for e in first.entries] == [(0.5, 0.9, 'a "b"'), (900, 901, "c")]


def test_a_real_elan_file_keeps_all_that_it_had(data, sound, tmp_path):
    original = shutil.copy(data / "formats" / "eaf" / "sample_3.0.eaf", sound.with_suffix(".eaf"))
    (copy,) = write_tiers({sound: [OURS]}, tmp_path / "out", ["eaf"])
    before, after = (ElementTree.parse(path).getroot() for path in (original, copy))

    def parts(root):
        inner = (each for part in root if part.tag != "HEADER" for each in part.iter())
        return [(each.tag, each.attrib, (each.text or "").strip()) for each in inner]

    rest = iter(parts(after))
    assert all(part in rest for part in parts(before))  # and in their order
    assert list(dict.fromkeys(e.tag for e in after)) == list(dict.fromkeys(e.tag for e in before))
    for key in ("TIME_SLOT_ID", "ANNOTATION_ID", "TIER_ID", "LINGUISTIC_TYPE_ID"):
        ids = [each.get(key) for each in after.iterfind(f".//*[@{key}]")]
        assert len(ids) == len(set(ids))
    assert after.findtext("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']") == "8781"


def test_an_elan_copy_keeps_its_origin_and_finds_its_media(sound, tmp_path):
    own, notes = Eaf(), []
    own.add_linked_file("file:///gone/day #1.wav", "./day #1.wav", "audio/x-wav", time_origin=600)
    own.add_tier("words")
    own.add_annotation("words", 0, 100, "mine")
    own.to_file(original := sound.with_name("session.eaf"))
    content = original.read_bytes()
    (copy,) = write_tiers({sound: [OURS]}, tmp_path / "a" / "b", ["eaf"], progress=notes.append)
    document = Eaf(copy)
    assert document.get_annotation_data_for_tier("words") == [(0, 100, "mine")]
    assert document.get_annotation_data_for_tier("words 2")[1] == (899_400, 900_400, "c")
    (link,) = document.media_descriptors
    assert (copy.parent / link["RELATIVE_MEDIA_URL"]).samefile(sound)
    assert (unquote(link["MEDIA_URL"]), link["TIME_ORIGIN"]) == (f"file://{sound}", "600")
    assert "starts 0.6 s into" in notes[0].note
    assert original.read_bytes() == content


def test_a_users_file_is_never_replaced_and_a_bad_one_stops_nothing(sound, tmp_path):
    for _ in range(2):  # its own file beside the recording is replaced, not added to
        (own,) = write_tiers({sound: [OURS]}, sound.parent, ["textgrid"])
    assert len(textgrid.read(own).tiers) == 2
    own.write_text("damaged")
    with pytest.raises(UsageError, match="did not write it"):
        write_tiers({sound: [OURS]}, sound.parent)
    notes = []
    assert len(write_tiers({sound: [OURS]}, tmp_path / "out", progress=notes.append)) == 2
    assert (str(own) in notes[0].note, own.read_text()) == (True, "damaged")


def test_the_tables_are_exact(sound, tmp_path):
    late = [Token(sound, 3599.123, 3599.187, 7, -0.25), *[Token(sound, 0, 1, 9, 1, "=x")] * 2]
    out = found(late, tmp_path / "out")
    first, second, _ = (list(row.values()) for row in rows(out / "tokens.csv"))
    assert first == [str(sound), "3599.1230", "3599.1870", "7", "-0.25", ""]
    assert second[-1] == "'=x"
    assert [(r["cluster"], r["size"]) for r in rows(out / "names.csv")] == [("9", "2"), ("7", "1")]
    assert rows(found([], out) / "tokens.csv") == []
    assert not list(out.rglob("*.eaf"))  # their numbers were the earlier run's


def test_names_in_a_spreadsheet_are_taught(tokens, tmp_path):
    out = found(tokens, tmp_path / "out")
    with pytest.raises(DataError, match="names no cluster"):
        lipwise.teach(out)
    name(out, "", "no", "", to="names (1).csv")
    assert [record.text for record in records(out / "names (1).csv")] == ["no", "no"]
    name(out, "ماء; بارد", "no", " ماء;  بارد", separator=";")
    taken = [(r.start, r.speaker) for r in records(out, words=True)]
    assert taken == [(tokens[n].start, "=anna") for n in (6, 5, 4, 3, 2, 8, 7, 9)]
    model = lipwise.teach(out)
    assert model.description["labels"] == ["no", "ماء; بارد"]
    assert (
        model.read(write(tmp_path / "new.wav", spaced([say("water", 99)])[0])).text == "ماء; بارد"
    )
    lines = (out / "tokens.csv").read_bytes().splitlines(keepends=True)
    (out / "tokens.csv").write_bytes(b"".join(lines[:7] + lines[8:]))
    assert records(out, words=True)[0].start == tokens[5].start


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("cluster,name\n0,a\n0,b", "line 3: cluster 0 has another name"),
        ("cluster,name\n8,a", "has no cluster 8"),
        ("cluster,name\nx,a", "write its number"),
        ("cluster,name\n0,???", "CSV UTF-8"),
        ("cluster,name\n0,a,b", "more cells"),
        ("cluster,word\n0,a", "no column named name"),
    ],
)
def test_names_that_make_no_sense(sound, tmp_path, lines, message):
    out = found([Token(sound, 0, 1, 0)], tmp_path / "out", formats=())
    (out / "names.csv").write_text(lines)
    with pytest.raises(DataError, match=message):
        records(out, words=True)


@pytest.mark.parametrize("edited", ["names.csv", "tokens.csv", "index.html", "tiers/day #1.eaf"])
def test_a_second_run_loses_no_edit(sound, tmp_path, edited):
    out = found([Token(sound, 0, 1, 0)], tmp_path / "out")
    with (out / edited).open("a") as file:
        file.write("mine")
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    with pytest.raises(UsageError, match="another --out"):
        check_folder(out, [Record(sound)], ["eaf"])
    with pytest.raises(UsageError, match="another --out"):
        found([Token(sound, 0, 0.5, 1)], out)
    assert before == {path: path.read_bytes() for path in out.rglob("*.*")}


def test_names_saved_late_do_not_pass_to_new_clusters(tokens, tmp_path):
    out = found(tokens, tmp_path / "out")
    name(out, "water", "no", "", to="still open.csv")
    found([replace(token, cluster=2 - token.cluster) for token in tokens], out)
    (out / "still open.csv").replace(out / "names.csv")
    with pytest.raises(DataError, match="another run"):
        lipwise.teach(out)
