"""ELAN's annotation format, EAF 3.0."""

import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, SubElement, TreeBuilder, indent, tostring
from xml.parsers import expat

from lipwise.annotations.files import contents
from lipwise.annotations.tiers import Document, Interval, Link, Role, Tier, in_sequence, printable
from lipwise.errors import DataError

_FILE_URL = re.compile(r"^file:(?://(?:localhost)?(?=/))?(?:/(?=[a-z]:))?", re.I)
_REMOTE = re.compile(r"[a-z][a-z\d+.-]+:|//", re.I)  # another scheme, or a host
_DEEPEST = 32  # tiers that depend on tiers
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


def _parsed(path: Path) -> Element:
    def refuse(*_: object) -> None:
        """Without a document type there are no entities to expand or fetch."""
        raise DataError(f"{path}: has a DOCTYPE, which ELAN never writes; remove it")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    try:
        parser.Parse(contents(path), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise DataError(f"{path}: is not valid XML ({error}); save it again from ELAN") from error
    return builder.close()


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
    for (first, last), labels in shared.items():
        if first not in times:
            continue
        while last not in times:
            step = last, following.pop(last)
            labels, last = labels + shared[step], step[1]
        text = " ".join(label.findtext("ANNOTATION_VALUE", "") for label in labels)
        where = f"annotation {labels[0].attrib['ANNOTATION_ID']}"
        intervals.append(Interval(times[first], times[last], text, where, lumped=len(labels) > 1))
    divided = any(len(labels) > 1 for labels in shared.values())  # into morphemes, say
    role, speaker = Role.OTHER if divided else None, tier.get("PARTICIPANT") or None
    dependent = "PARENT_REF" in tier.attrib
    return Tier(tier.attrib["TIER_ID"], tuple(intervals), role, speaker, dependent=dependent)


def _links(root: Element, folder: Path) -> Iterator[Link]:
    """Local files only. A project that was moved often has its recordings beside it."""
    for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR"):
        for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL"):
            url = _FILE_URL.sub("", media.get(key, "").replace("\\", "/"))
            for name in dict.fromkeys((url, unquote(url))):  # ELAN itself encodes nothing
                if name and "\0" not in name and not _REMOTE.match(name):
                    origin = int(media.get("TIME_ORIGIN") or 0) / 1000
                    yield from (Link(folder / each, origin) for each in (name, Path(name).name))


def write(document: Document) -> str:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    about = {"AUTHOR": "lipwise", "DATE": date, "FORMAT": "3.0", "VERSION": "3.0"}
    root = Element("ANNOTATION_DOCUMENT", about | _SCHEMA)
    header = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for link in document.media:
        SubElement(header, "MEDIA_DESCRIPTOR", _descriptor(link.path, document.folder))
    order, slots = SubElement(root, "TIME_ORDER"), list[tuple[int, str]]()
    for tier in document.tiers:
        names = {"TIER_ID": printable(tier.name), "LINGUISTIC_TYPE_REF": "default-lt"}
        names |= {"PARTICIPANT": printable(tier.speaker)} if tier.speaker else {}
        parent = SubElement(root, "TIER", names)
        for each in in_sequence(tier):
            first, last = f"ts{len(slots) + 1}", f"ts{len(slots) + 2}"
            slots += [(round(each.start * 1000), first), (round(each.end * 1000), last)]
            label = SubElement(SubElement(parent, "ANNOTATION"), "ALIGNABLE_ANNOTATION")
            label.attrib["ANNOTATION_ID"] = f"a{len(slots) // 2}"
            label.attrib.update(TIME_SLOT_REF1=first, TIME_SLOT_REF2=last)
            SubElement(label, "ANNOTATION_VALUE").text = each.text
    for time, name in sorted(slots, key=lambda slot: slot[0]):
        SubElement(order, "TIME_SLOT", TIME_SLOT_ID=name, TIME_VALUE=str(time))
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(len(slots) // 2)
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="default-lt", TIME_ALIGNABLE="true")
    indent(root, "    ")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _descriptor(media: Path, folder: Path | None) -> dict[str, str]:
    links = {"MEDIA_URL": media.as_uri(), "MIME_TYPE": mimetypes.guess_type(media)[0] or "unknown"}
    with suppress(ValueError):  # on another drive
        relative = Path(os.path.relpath(media, folder or media.parent)).as_posix()
        links["RELATIVE_MEDIA_URL"] = printable(re.sub(r"^(?!\.\./)", "./", relative))
    return links
