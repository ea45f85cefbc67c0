"""ELAN's annotation format, EAF 3.0."""

import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import accumulate, count
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, indent, tostring
from xml.parsers import expat

from lipwise.annotations.tiers import (
    Document,
    Interval,
    Link,
    Role,
    Tier,
    in_sequence,
    printable,
    unused,
)
from lipwise.errors import DataError
from lipwise.textfiles import contents

_FILE_URL = re.compile(r"^file:(?://(?:localhost)?(?=/))?(?:/(?=[a-z]:))?", re.I)
_REMOTE = re.compile(r"[a-z][a-z\d+.-]+:|//", re.I)  # another scheme, or a host
_DEEPEST = 32  # tiers that depend on tiers, and elements within elements
# The attributes that lead to other files, the one that ELAN falls back on first.
_URLS = {
    "MEDIA_DESCRIPTOR": ("RELATIVE_MEDIA_URL", "MEDIA_URL"),
    "LINKED_FILE_DESCRIPTOR": ("RELATIVE_LINK_URL", "LINK_URL"),
}
_SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}


def read(path: Path) -> Document:
    root = _parsed(path)
    if root.tag != "ANNOTATION_DOCUMENT":
        raise DataError(f"{path}: is not an ELAN document; save it again from ELAN")
    try:
        times = {
            slot.attrib["TIME_SLOT_ID"]: int(slot.attrib["TIME_VALUE"]) / 1000
            for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
        }
        known = {each.attrib["ANNOTATION_ID"]: each for each in root.iterfind("TIER/ANNOTATION/*")}
        tiers = tuple(_tier(tier, known, times) for tier in root.iterfind("TIER"))
        return Document(tiers, tuple(_links(root, path.parent)))
    except (KeyError, ValueError, OverflowError) as error:
        cause = f"lacks {error}" if isinstance(error, KeyError) else "has a time that is no number"
        raise DataError(f"{path}: {cause}; save it again from ELAN") from error


def _parsed(path: Path, comments: bool = False) -> Element:
    def refuse(*_: object) -> None:
        """Without a document type there are no entities to expand or fetch."""
        raise DataError(f"{path}: has a DOCTYPE, which ELAN never writes; remove it")

    builder, parser = TreeBuilder(insert_comments=True), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    parser.CommentHandler = builder.comment if comments else None
    try:
        parser.Parse(contents(path), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise DataError(f"{path}: is not valid XML ({error}); save it again from ELAN") from error
    level = [root := builder.close()]
    for _ in range(_DEEPEST):
        level = [child for each in level for child in each]
    if level:  # it could not be written again
        raise DataError(f"{path}: has elements over {_DEEPEST} deep; save it again from ELAN")
    return root


def _tier(tier: Element, known: dict[str, Element], times: dict[str, float]) -> Tier:
    """Labels that share a parent's times, or meet at a boundary with no time, are lumped."""
    shared: dict[tuple[str, str], list[Element]] = defaultdict(list)
    for label in tier.iterfind("ANNOTATION/*"):
        timed = label
        for _ in range(_DEEPEST):
            if "ANNOTATION_REF" not in timed.attrib:
                break
            timed = known[timed.attrib["ANNOTATION_REF"]]
        shared[timed.attrib["TIME_SLOT_REF1"], timed.attrib["TIME_SLOT_REF2"]].append(label)
    following, intervals = {first: last for first, last in shared if first not in times}, []
    for (first, last), own in shared.items():
        if first not in times:
            continue
        labels = [*own]
        while last not in times:
            step = last, following.pop(last)
            labels += shared[step]
            last = step[1]
        text = " ".join(label.findtext("ANNOTATION_VALUE", "") for label in labels)
        where = f"annotation {labels[0].attrib['ANNOTATION_ID']}"
        intervals.append(Interval(times[first], times[last], text, where, lumped=len(labels) > 1))
    divided = any(len(labels) > 1 for labels in shared.values())  # into morphemes, say
    role, speaker = Role.OTHER if divided else None, tier.get("PARTICIPANT") or None
    dependent = "PARENT_REF" in tier.attrib
    return Tier(tier.attrib["TIER_ID"], tuple(intervals), role, speaker, dependent=dependent)


def _links(root: Element, folder: Path) -> Iterator[Link]:
    for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        for path in _places(media, _URLS[media.tag], folder):
            yield Link(path, int(media.get("TIME_ORIGIN") or 0) / 1000)


def _places(link: Element, keys: Sequence[str], folder: Path) -> Iterator[Path]:
    """Local files only. A project that was moved often has its recordings beside it."""
    for key in keys:
        url = _FILE_URL.sub("", link.get(key, "").replace("\\", "/"))
        for name in dict.fromkeys((url, unquote(url))):  # ELAN itself encodes nothing
            if name and "\0" not in name and not _REMOTE.match(name):
                yield from (folder / each for each in (name, Path(name).name))


def write(document: Document) -> str:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    about = {"AUTHOR": "lipwise", "DATE": date, "FORMAT": "3.0", "VERSION": "3.0"}
    root = Element("ANNOTATION_DOCUMENT", about | _SCHEMA)
    SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    return _with(root, document.tiers, [link.path for link in document.media], document.folder)


def extend(path: Path, document: Document) -> str:
    """All of that file and the document's tiers, with links that work from the new folder."""
    root, media = _parsed(path, comments=True), document.media[0].path
    moved, linked = {}, False
    for link in (each for each in root.iterfind("HEADER/*") if each.tag in _URLS):
        relative, absolute = _URLS[link.tag]
        places = [Path(os.path.abspath(p)) for p in _places(link, _URLS[link.tag], path.parent)]
        named = media if any(place.name == media.name for place in places) else None
        if found := next(filter(os.path.isfile, places), named):
            linked |= found.name == media.name
            moved[link.get(absolute)] = link.attrib[absolute] = found.as_uri()
        if places and (found or relative in link.attrib):
            link.attrib.update(_relative(relative, found or places[0], document.folder))
    for link in root.iterfind("HEADER/*"):
        for key in {"EXTRACTED_FROM", "ASSOCIATED_WITH"}.intersection(link.attrib):
            link.set(key, moved.get(link.attrib[key], link.attrib[key]))
    for vocabulary in root.iterfind("EXTERNAL_REF[@TYPE='ecv']"):
        if found := next(filter(os.path.isfile, _places(vocabulary, ["VALUE"], path.parent)), None):
            vocabulary.set("VALUE", Path(os.path.abspath(found)).as_uri())
    return _with(root, document.tiers, [] if linked else [media], document.folder)


def _with(root: Element, tiers: Sequence[Tier], media: Sequence[Path], folder: Path | None) -> str:
    """The text of a document, after these are added where the schema wants them."""
    header = _part(root, "HEADER", ["LICENSE"])
    order = _part(root, "TIME_ORDER", ["HEADER"])
    for path in media:
        kind = mimetypes.guess_type(path)[0] or "unknown"
        links = {"MEDIA_URL": path.as_uri(), "MIME_TYPE": kind}
        links |= _relative("RELATIVE_MEDIA_URL", path, folder)
        _insert(header, Element("MEDIA_DESCRIPTOR", links), [])
    used = header.find("PROPERTY[@NAME='lastUsedAnnotationId']")
    if used is None:
        used = SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId")
    ids = [value for each in root.iter() for key, value in each.items() if key.endswith("_ID")]
    labels, slots = _fresh("a", [*ids, f"a{used.text}"]), _fresh("ts", ids)
    kind = unused("default-lt", set(map(str.casefold, ids)), "-")
    used.text = used.text or "0"
    # Slots that have no time keep their place after the slot before them.
    times = list(accumulate((int(slot.get("TIME_VALUE", 0)) for slot in order), max))
    for tier in tiers:
        names = {"TIER_ID": printable(tier.name), "LINGUISTIC_TYPE_REF": kind}
        names |= {"PARTICIPANT": printable(tier.speaker)} if tier.speaker else {}
        parent = _insert(root, Element("TIER", names), ["TIME_ORDER"])
        for each in in_sequence(tier):
            label = SubElement(SubElement(parent, "ANNOTATION"), "ALIGNABLE_ANNOTATION")
            label.set("ANNOTATION_ID", name := next(labels))
            used.text = name.removeprefix("a")
            for key, time in (("TIME_SLOT_REF1", each.start), ("TIME_SLOT_REF2", each.end)):
                label.set(key, name := next(slots))
                times.append(round(time * 1000))
                SubElement(order, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(times[-1]))
            SubElement(label, "ANNOTATION_VALUE").text = each.text
    order[:] = [order[index] for index in sorted(range(len(times)), key=times.__getitem__)]
    definition = Element("LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID=kind, TIME_ALIGNABLE="true")
    _insert(root, definition, ["TIME_ORDER", "TIER"])
    indent(root, "    ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _part(root: Element, tag: str, after: Sequence[str]) -> Element:
    found = root.find(tag)
    return _insert(root, Element(tag), after) if found is None else found


def _insert(parent: Element, child: Element, after: Sequence[str]) -> Element:
    """Behind the last of its own kind, or of those kinds."""
    places = (at for at, each in enumerate(parent, 1) if each.tag in (child.tag, *after))
    parent.insert(max(places, default=0), child)
    return child


def _fresh(prefix: str, ids: Sequence[str]) -> Iterator[str]:
    """Names that go on from the highest of this kind."""
    numbers = filter(None, map(re.compile(rf"{prefix}(\d{{1,18}})").fullmatch, ids))
    return (f"{prefix}{n}" for n in count(max((int(each[1]) for each in numbers), default=0) + 1))


def _relative(key: str, file: Path, folder: Path | None) -> dict[str, str]:
    with suppress(ValueError):  # on another drive
        relative = Path(os.path.relpath(file, folder or file.parent)).as_posix()
        return {key: printable(re.sub(r"^(?!\.\./)", "./", relative))}
    return {}
