"""Other programs' files as DATA."""

import struct
import warnings
from contextlib import suppress

import numpy as np
import pympi
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from praatio import textgrid
from scipy.io import wavfile

from lipwise.corpora import records, require_labels, require_transcripts, transcript
from lipwise.errors import DataError, MediaError
from lipwise.media import audio

WORDS = [(0.5, 1.0, "set"), (1.0, 1.5, "thé"), (3.0, 3.5, "now")]
SENTENCES = [(0.5, 1.5, "set thé"), (3.0, 3.5, "now")]
PHONES = [(0.5 + k / 20, 0.5 + (k + 1) / 20, phone) for k, phone in enumerate("sɛttej")]


def short_grid(tiers):
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "0 4 <exists>", len(tiers)]
    for name, intervals in tiers.items():
        lines += ['"IntervalTier"', f'"{name}"', 0, 4, len(intervals)]
        lines += [part for start, end, text in intervals for part in (start, end, f'"{text}"')]
    return "\n".join(map(str, lines))


def eaf(tiers="", media='MEDIA_URL="file:///gone/b.wav"', before=""):
    times = ['TIME_VALUE="500"', "", 'TIME_VALUE="1500"', 'TIME_VALUE="3000"', 'TIME_VALUE="3500"']
    slots = "".join(f'<TIME_SLOT TIME_SLOT_ID="t{k}" {time}/>' for k, time in enumerate(times))
    return (
        f"{before}<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR {media}/></HEADER>"
        f"<TIME_ORDER>{slots}</TIME_ORDER>{tiers or SPOKEN}</ANNOTATION_DOCUMENT>"
    )


def eaf_tier(name, more, *labels):
    """Each label is its text, and either two time slots or the text that it refers to."""
    parts = []
    for text, *where in labels:
        kind, place = "REF", f'ANNOTATION_REF="{where[0]}"'
        if len(where) == 2:
            kind, place = "ALIGNABLE", 'TIME_SLOT_REF1="t{}" TIME_SLOT_REF2="t{}"'.format(*where)
        parts.append(
            f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="{text}" {place}>'
            f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
        )
    return f'<TIER TIER_ID="{name}" {more}>{"".join(parts)}</TIER>'


SPOKEN = eaf_tier("default", "", ("set thé", 0, 2), ("now", 3, 4))
FILES = {
    "a.TextGrid": short_grid({"phones": PHONES, "words": [(0, 0.5, "sil"), *WORDS, (3.5, 4, "")]}),
    "a.eaf": eaf(),
    "a.txt": "0,5\t1\tset\n\\\t100.0\t900.0\n1.0\t1.5\tthé\n2\t2\tpoint\n2\t3\t\n3\t3.5\tnow",
    "a.ctm": ";; note\nx 1 0.5 0.5 set 0.9\nx 1 1 0.5 thé\nx 1 2 1 <eps>\nx 1 3.0 5e-1 now\n",
    "a.srt": "1\n00:00:00,500 --> 00:00:01,500\n{\\an8}<i>set</i>\nthé\n\n2\n"
    "00:00:02,000 --> 00:00:03,000\n[music]\n3\n0:00:03.0 --> 0:00:03.5 X1:4\nnow",
    "a.vtt": "WEBVTT\n\nfirst\n00:00.500 --> 00:01.500 line:0\n<c.red>set</c> <00:01.000>th&eacute;"
    "\n\nNOTE not said\n\nsecond\n00:00:03.000 --> 00:00:03.500\nnow\n",
}


def tree(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def spans(data, **options):
    return [(r.start, r.end, r.text) for r in records(data, **options)]


@pytest.mark.parametrize("name", FILES)
def test_beside_the_recording(name, tmp_path):
    for content in (FILES[name], "\ufeff" + FILES[name].replace("\n", "\r\n")):
        tree(tmp_path, {name: content, "a.wav": "", "a.mp4": "", "a.pfsx": ""})
        for data in (tmp_path, tmp_path / "a.mp4", tmp_path / name):
            assert spans(data, sentences=True) == SENTENCES
            found = records(data, words=True)
            assert [(r.start, r.end, r.text) for r in found] in (WORDS, SENTENCES)
            assert {(r.path.name, r.source.name) for r in found} == {("a.mp4", name)}
            assert all(r.row.startswith(f"{tmp_path / name}, ") for r in found)
    assert spans(tmp_path) == [(None, None, None)] * 2  # plain `read` takes each clip whole
    assert transcript(tmp_path / name).replace("point ", "") == "set thé now"


@pytest.mark.parametrize("encoding", ["utf-16-be", "utf-16-le"])
@pytest.mark.parametrize("form", ["short_textgrid", "long_textgrid"])
def test_textgrids_as_praat_saves_them(form, encoding, tmp_path):
    said, path = [(5e-05, 1, 'say "so"\n! 2'), (1, 2, "水")], tmp_path / "a.TextGrid"
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.PointTier("words", [(1, "peak")], 0, 4))
    grid.addTier(textgrid.IntervalTier("anna", said, 0, 4))
    grid.save(str(path), form, True)
    tree(tmp_path, {path.name: ("\ufeff" + path.read_text("utf-8")).encode(encoding), "a.wav": ""})
    assert spans(path) == [(5e-05, 1, 'say "so" ! 2'), (1, 2, "水")]
    assert records(path)[1].row == f"{path}, tier 'anna', interval 3"


@pytest.mark.parametrize(
    ("tiers", "job", "due"),
    [
        ({"Word": WORDS, "phrase": [(0, 4, "all")]}, "sentences", [(None, "all")]),
        ({"Word": WORDS[:1], "phrase": [(0, 4, "all")]}, "words", [(None, "set")]),
        ({"a": WORDS[:2], "MB": WORDS[2:]}, "sentences", [("a", "set thé"), ("MB", "now")]),
        ({"b - words": WORDS[:1], "b - phones": PHONES}, "words", [("b", "set")]),
        ({"b": WORDS[:1], "seg": PHONES, "doubtful": WORDS}, "words", [("b", "set")]),
        ({"tx@b": WORDS[:1], "ft@b": WORDS, "WordGloss": WORDS}, "sentences", [("b", "set")]),
        ({"text": WORDS[:1], "English": WORDS}, "sentences", [(None, "set")]),
    ],
)
def test_choice_of_tiers(tiers, job, due, tmp_path):
    tree(tmp_path, {"a.TextGrid": short_grid(tiers), "a.wav": ""})
    assert [(r.speaker, r.text) for r in records(tmp_path, **{job: True})] == due


def test_an_unclear_choice_is_left_to_the_user(tmp_path):
    tiers = {"Yele": SENTENCES, "English": [(0.5, 1.5, "put tea")], "phones": PHONES}
    root = tree(tmp_path / "take#1", {"s/a.TextGrid": short_grid(tiers), "s/a.wav": ""})
    file, listing = root / "s" / "a.TextGrid", r"1 'Yele', 2 'English', 3 'phones'.*#TIER"
    with pytest.raises(DataError, match=listing):
        records(file)
    with pytest.raises(DataError, match=listing):
        require_transcripts(records(root, sentences=True))
    with pytest.raises(DataError, match=f"on a tier 'French'.*{listing}"):
        records(f"{file}#French")
    for data in (f"{file}#yele", f"{file}#1", f"{root}#Yele", f"{root}/s/a.wav#Yele"):
        assert spans(data) == spans(data, words=True) == SENTENCES
    assert len(records(f"{file}#Yele,English")) == 3
    assert transcript(f"{file}#English") == "put tea"
    assert spans(root, words=True) == [(None, None, "s")]  # a subfolder's label stands
    with pytest.raises(DataError, match="no annotation with a tier 'words'"):
        records(f"{tree(tmp_path / 'bare', {'a.wav': ''})}#words")


def test_long_speech_is_cut_at_its_best_pause(tmp_path):
    lines = [f"a 1 {k + 0.2 * (k >= 12)} 1 w{k}" for k in range(30)]
    tree(tmp_path, {"a.ctm": "\n".join(lines), "a.wav": ""})
    assert [span[:2] for span in spans(tmp_path, sentences=True)] == [(0, 12), (12.2, 30.2)]


def test_elan_tiers_that_depend_on_others(tmp_path):
    tiers = eaf_tier("ref", "", ("001", 0, 2), ("002", 3, 4))
    tiers += eaf_tier("tx", 'PARENT_REF="ref" PARTICIPANT="anna"', ("x y", "001"), ("z", "002"))
    tiers += eaf_tier("French", 'PARENT_REF="tx"', ("non", "x y"))
    tiers += eaf_tier("wd", 'PARENT_REF="tx"', ("x-", "x y"), ("-y", "x y"))
    tiers += eaf_tier("words", 'PARTICIPANT="anna"', ("x", 0, 1), ("y", 1, 2), ("Z", 3, 4))
    link = 'RELATIVE_MEDIA_URL="./my%20talk.wav" TIME_ORIGIN="1000"'
    tree(tmp_path, {"notes.eaf": eaf(tiers, link), "my talk.wav": ""})
    assert spans(tmp_path, sentences=True) == [(1.5, 2.5, "x y"), (4, 4.5, "z")]
    lumped, timed = records(tmp_path, words=True)
    assert "no times of their own" in lumped.fault
    assert (timed.text, timed.speaker, timed.fault) == ("Z", "anna", None)


def test_elan_links_only_to_local_files(tmp_path):
    media = tree(tmp_path, {"b.wav": ""}) / "b.wav"
    file = tmp_path / "notes" / "a.eaf"
    tree(tmp_path, {file: eaf(media=f'MEDIA_URL="{media.as_uri()}"')})
    assert records(file)[0].path == media
    for url in (f"https://example.invalid{media}", f"file://example.invalid{media}"):
        tree(tmp_path, {file: eaf(media=f'MEDIA_URL="{url}"')})
        with pytest.raises(DataError, match="has no recording"):
            records(file)


def test_voices_and_recordings_in_one_file(tmp_path):
    cue = "00:01.000 --> 00:02.000\n<v.loud {}>yes\n\n"
    files = {"a b.en.vtt": "WEBVTT\n\n" + cue.format("Anna") + cue.format("Ben"), "a b.wav": ""}
    tree(tmp_path, files | {"in/c.wav": "", "all.ctm": "a_b A 0 1 x\nin/c A 0 1 y\nd A 0 1 z"})
    assert [each.speaker for each in records(tmp_path / "a b.en.vtt")] == ["Anna", "Ben"]
    first, second, lost = records(tmp_path / "all.ctm")
    assert (first.path.name, second.path) == ("a b.wav", tmp_path / "in" / "c.wav")
    assert "all.ctm, line 3: its recording is not there" in lost.explain(lost.fault)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.TextGrid", FILES["a.TextGrid"][:-20], "is cut off"),
        ("a.TextGrid", FILES["a.TextGrid"] + '\n4 5 "more"', "line 48: should have nothing more"),
        ("a.TextGrid", FILES["a.TextGrid"].encode("latin-1", "replace"), "not UTF-8"),
        ("a.TextGrid", b"ooBinaryFile\x08TextGrid\xff", "Save as text file"),
        ("a.TextGrid", short_grid({"phones": PHONES}), "no tier that seems to hold words"),
        ("a.TextGrid", short_grid({"words": [(0, 4, " ")]}), "no labelled interval"),
        ("a.eaf", eaf(before='<!DOCTYPE a [<!ENTITY b "c">]>'), "has a DOCTYPE"),
        ("a.eaf", eaf()[:-9], "is not valid XML"),
        ("a.eaf", eaf(eaf_tier("tx", "", ("x", "nowhere"))), "lacks 'nowhere'"),
        ("a.txt", "0\t1\tyes\nno", "line 2: is not a start"),
        ("a.ctm", "a 1 0 1 help me", "line 1: is not a recording"),
        ("a.srt", "1\n00:00:01,000 -> 00:00:02,000\nyes", "line 2: is not a start and an end"),
        ("a.vtt", "", "no labelled interval"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unusable_annotations(name, content, cause, tmp_path):
    tree(tmp_path, {name: content, "a.wav": "", "b.wav": "", "b.lab": "fine"})
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        records(tmp_path / name)
    bad, good = records(tmp_path, sentences=True)
    assert (cause in bad.fault, good.text) == (True, "fine")


def test_sizes_are_limited(tmp_path):
    with (tmp_path / "a.eaf").open("wb") as file:
        file.truncate(129 << 20)
    with pytest.raises(DataError, match="larger than 128 MB"):
        records(tmp_path / "a.eaf")


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.sampled_from(list(FILES)), st.floats(0, 1), st.integers(0, 9), st.text('"<:-.9e \n\0'))
def test_any_damage_gives_records_or_a_data_error(tmp_path_factory, name, place, cut, added):
    at = int(place * len(FILES[name]))
    damaged = FILES[name][:at] + added + FILES[name][at + cut :]
    root = tree(tmp_path_factory.getbasetemp() / "damaged", {name: damaged, "a.wav": ""})
    with suppress(DataError):
        assert all(r.text or r.fault for r in records(root / name, sentences=True))


def test_plain_transcripts(tmp_path):
    files = {"anna/a.txt": "\ufeff1 2 3\r\n\r\ngo\r\n", "anna/b.lab": "word " * 200_000}
    files |= {"ben/c.txt": "Text:  HI THERE\nConf:  4\n", "ben/d.txt": " ", "ben/e.lab": "0 9000 x"}
    tree(tmp_path, files | {f"{name[:-4]}.wav": "" for name in [*files, "ben/f.txt"]})
    a, b, c, *bad = require_transcripts(records(tmp_path, sentences=True))
    assert (a.text, a.speaker, a.has_span, c.text) == ("1 2 3 go", "anna", False, "HI THERE")
    assert b.text == transcript(tmp_path / "anna" / "b.lab") == " ".join(["word"] * 200_000)
    for record, cause in zip(bad, ("is empty", "not seconds", "has no transcript"), strict=True):
        assert cause in record.fault
    assert [each.text for each in records(tmp_path, words=True)] == ["anna"] * 2 + ["ben"] * 4
    with pytest.raises(DataError, match="has no label"):
        require_labels(records(tmp_path / "anna", words=True))
    with pytest.raises(DataError, match=r"f.wav: has no transcript.*\.txt"):
        require_transcripts(records(tmp_path / "ben" / "f.wav", sentences=True))
    tree(tmp_path, {"list.csv": f"path,text\nanna/b.wav,{b.text}"})
    assert records(tmp_path / "list.csv", sentences=True)[0].text == b.text


@pytest.mark.parametrize("text", ["My labels\n0.50\t1.25\tyes", "start;end\n0,50;1,25;yes"])
def test_times_are_not_taken_for_words(text, tmp_path):
    with pytest.raises(DataError, match="line 2: has times"):
        transcript(tree(tmp_path, {"a.txt": text}) / "a.txt")


def test_corpora_of_sentences(tmp_path):
    files = {"19-198.trans.txt": "19-198-0 AN ABBEY\n19-198-1 THE END\n"}
    chapter = tree(tmp_path / "libri/19/198", files | {"19-198-0.flac": "", "19-198-1.flac": ""})
    for data in (tmp_path / "libri", chapter / "19-198.trans.txt"):
        assert [(r.path.stem, r.text, r.speaker) for r in records(data, sentences=True)] == [
            ("19-198-0", "AN ABBEY", "19"),
            ("19-198-1", "THE END", "19"),
        ]
    grid = {"s1/a.mpg": "", "align/s1/a.align": "0 9 sil\n9 99 bin\n99 100 sp\n100 999 blue\n"}
    (clip,) = records(tree(tmp_path / "grid", grid), sentences=True)
    assert (clip.text, clip.speaker, clip.has_span) == ("bin blue", "s1", False)
    phrases = tree(tmp_path / "phrases", {"help me/1.wav": ""})
    assert records(phrases, sentences=True)[0].text == "help me"


def test_kaldi(tmp_path, monkeypatch):
    monkeypatch.chdir(tree(tmp_path / "here", {"c.wav": ""}))
    ran = tmp_path / "ran"
    listed = f"a wav/a 1.wav\nb\tb.wav\n\nc c.wav\nd touch {ran} |\ne x.ark:12\nf -\n"
    files = {"wav.scp": listed, "b.wav": "", "text": "a one  two\nz lost\n", "utt2spk": "a anna"}
    folder = tree(tmp_path / "recipe" / "data" / "train", files)
    tree(tmp_path, {"recipe/wav/a 1.wav": ""})
    a, b, c, *bad = records(folder)
    assert records(folder, words=True) == records(folder / "wav.scp") == [a, b, c, *bad]
    assert all(record.path.exists() for record in (a, b, c))
    assert (a.text, a.speaker, b.text) == ("one two", "anna", None)
    causes = ["scp, line 5: is a command", "line 6: points into", "line 7: is standard input"]
    for record, cause in zip(bad, [*causes, "text, line 2: z is not in wav.scp"], strict=True):
        assert cause in record.explain(record.fault)
    tree(folder, {"segments": "u a 0.5 2\nv a 2 -1\nw d 0 1\nx q 0 1\ny a 0", "text": "v two"})
    u, v, *bad = records(folder, sentences=True)
    assert [(r.path, r.start, r.end, r.text) for r in (u, v)] == [
        (a.path, 0.5, 2, None),
        (a.path, 2, None, "two"),
    ]
    for record, cause in zip(bad, [causes[0], "line 4: q is not", "line 5: is not"], strict=True):
        assert cause in record.explain(record.fault)
    assert not ran.exists()
    with pytest.raises(DataError, match="text, line 2: v is listed twice"):
        records(tree(folder, {"text": "v two\nv three"}))
    with pytest.raises(DataError, match="segments: is empty"):
        records(tree(folder, {"text": "", "segments": ""}))


def test_big_endian_wav_is_not_misread(tmp_path):
    form = struct.pack(">IHHIIHH", 16, 1, 1, 8000, 24_000, 3, 24)
    body = b"WAVEfmt " + form + b"data" + struct.pack(">I", 300) + b"\x40\0\0" * 100
    tree(tmp_path, {"a.wav": b"RIFX" + struct.pack(">I", len(body)) + body})
    with pytest.raises(MediaError, match="big-endian"):
        list(audio.samples(tmp_path / "a.wav", 8000))


def beside_a_recording(file, folder, stem=None):
    """The shared annotations come without their recordings."""
    (folder / file.name).symlink_to(file)
    (folder / f"{stem or file.stem}.wav").touch()
    return folder / file.name


def test_real_textgrids(data, tmp_path):
    refused = {}
    for file in sorted(data.glob("formats/textgrid/*/*.TextGrid")):
        path = beside_a_recording(file, tmp_path)
        tiers = textgrid.openTextgrid(str(file), False, "silence", "rename").tiers
        for number, tier in enumerate(tiers, 1):
            if tier.tierType == "IntervalTier":
                due = [(a, b, " ".join(text.split())) for a, b, text in tier.entries]
                due = [each for each in due if each[2] not in ("sil", "sp")]
                assert spans(f"{path}#{number}") == due, file
        try:
            assert not any("'phone" in record.row for record in records(path, sentences=True))
        except DataError as error:
            refused[file.stem] = str(error)
    assert refused.keys() == {"all_tiers_have_the_same_name", "bobby_phones_elan"}
    assert all("its tiers are 1 " in message for message in refused.values())
    assert transcript(tmp_path / "mary_longfile.TextGrid") == "mary rolled the barrel"
    assert transcript(tmp_path / "bobby_words_with_newlines.TextGrid") == "BOBBY RIPPED THE LEDGER"
    speakers = [r.speaker for r in records(tmp_path / "michaelandsickmichael.wav", sentences=True)]
    assert (speakers.count("michael"), speakers.count("sickmichael")) == (3, 4)


def test_real_elan(data, tmp_path):
    file = data / "formats" / "eaf" / "sample_3.0.eaf"
    with pytest.raises(DataError, match=r"has no recording.*r03_v20_s5\.wav"):
        records(file)
    path, other = beside_a_recording(file, tmp_path, "r03_v20_s5"), pympi.Eaf(str(file))
    text, words = (
        [
            (a and a / 1000, b and b / 1000, t)
            for a, b, t in other.get_annotation_data_for_tier(name)
        ]
        for name in ("text", "words-timesub")
    )
    assert spans(path, sentences=True) == text
    timed = [(r.start, r.end, r.text) for r in records(path, words=True) if not r.fault]
    assert timed == [word for word in words if None not in word]
    assert timed[:2] == [(2, 2.47, "The"), (2.47, 3.52, "quick")]


def test_real_labels_and_kaldi(data, tmp_path):
    for file in data.glob("formats/audacity/*.txt"):
        rows = [line.split("\t") for line in file.read_text().splitlines() if line[0] != "\\"]
        due = sorted((float(a), float(b), text) for a, b, text in rows if text != "SIL")
        assert len(rows) > 10
        assert sorted(spans(beside_a_recording(file, tmp_path))) == due
    for file in data.glob("formats/ctm/*.ctm"):
        path = beside_a_recording(file, tmp_path, "recording-1")
        assert spans(path, words=True)[:2] == [(0.1, 0.18, "transcript"), (0.18, 0.2, "of")]
        assert spans(path, sentences=True) == [(0.1, 0.4, "transcript of the first segment")]
    for name, count in (("mini_librispeech", 38), ("mini_librispeech2", 3)):
        found = records(data / "formats" / "kaldi" / "lhotse" / name, sentences=True)
        assert len(found) == count
        for line, record in enumerate(found, 1):
            assert f"wav.scp, line {line}: is a command" in record.explain(record.fault)
    assert (found[0].start, found[0].end, found[0].speaker) == (1, 20.89, "lbi-3536-23268")
    assert found[0].text.startswith("SIR EDWARD NOT")


def test_real_sound(data):
    def samples(file):
        return np.concatenate(list(audio.samples(file, audio.sample_rate(file))))

    for file in data.glob("formats/wav/*/*.wav"):
        if "-be" in file.name:
            with pytest.raises(MediaError, match="big-endian"):
                samples(file)
        elif "ulaw" in file.name:  # which SciPy does not read: one cycle of a sine
            assert samples(file) == pytest.approx(0.9 * np.sin(np.arange(9) * np.pi / 4), abs=0.02)
        else:
            with warnings.catch_warnings(action="ignore"):
                raw = wavfile.read(file)[1]
            scale = 1 if raw.dtype.kind == "f" else 2.0 ** (8 * raw.itemsize - 1)
            due = raw.reshape(len(raw), -1) / scale - (raw.dtype.kind == "u")
            assert samples(file) == pytest.approx(due.mean(axis=1), abs=1e-6), file
    sphere = data / "formats" / "sphere" / "lhotse" / "stereo.sph"
    raw = np.frombuffer(sphere.read_bytes(), "<i2", offset=1024).reshape(-1, 2)
    assert samples(sphere) == pytest.approx(raw.mean(axis=1) / 32768, abs=1e-6)


def test_real_grid_sentences(data):
    listed = {r.path: r.text for r in records(sorted((data / "grid").glob("sentences-*.csv")))}
    found = {r.path: r.text for r in records(data / "grid", sentences=True) if not r.fault}
    assert len(found) == len(listed) - 58  # which have no .align file
    assert found.items() <= listed.items()
