"""What a file's name says about it, for listing folders without opening anything."""

import re
from pathlib import Path

from lipwise.errors import MediaError

PICTURE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# Everything else in a folder of clips is tried as media, so no container is left out.
_NOT_MEDIA_SUFFIXES = {
    *(".aae", ".align", ".bak", ".cfg", ".checkpoint", ".csv", ".ctm", ".db", ".doc", ".docx"),
    *(".eaf", ".gz", ".heic", ".html", ".ini", ".json", ".lab", ".lipwise", ".lnk", ".log"),
    *(".lrv", ".md", ".npy", ".npz", ".ods", ".odt", ".pdf", ".pkl", ".py", ".rtf", ".sh"),
    *(".srt", ".tar", ".textgrid", ".thm", ".toml", ".tsv", ".txt", ".vtt", ".xls", ".xlsx"),
    *(".xml", ".xmp", ".yaml", ".yml", ".zip", ""),
    # What speech tools leave beside recordings.
    *(".ark", ".arpa", ".aup", ".aup3", ".dic", ".dict", ".gram", ".jsgf", ".lm"),
    *(".pfsx", ".phn", ".rttm", ".scp", ".stm", ".trs", ".wrd"),
    # What desktops and browsers leave. The first ends `a.mp4:Zone.Identifier`, from Windows.
    *(".identifier", ".crdownload", ".desktop", ".numbers", ".part", ".tmp", ".url", ".webloc"),
}
_BACKUP = re.compile(r"~$|\.eaf\.\d+$", re.I)  # of an editor, or of ELAN
_SOUND_SUFFIXES = {
    ".aac",
    ".aif",
    ".aiff",
    ".flac",
    ".m4a",
    ".mp3",
    ".ogg",
    ".opus",
    ".sph",
    ".wav",
}
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


def entries(folder: Path) -> list[Path]:
    """What a person would see in the folder, with `frame2` before `frame10`."""
    try:
        found = list(folder.iterdir())
    except OSError as error:
        raise MediaError(
            f"{folder}: cannot be listed ({error.strerror}); check its permissions"
        ) from error
    shown = (p for p in found if not p.name.startswith(".") and p.name not in _SYSTEM_FOLDERS)
    return sorted(shown, key=_natural_order)


def is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES


def is_sound(path: Path) -> bool:
    return path.suffix.lower() in _SOUND_SUFFIXES


def may_be_recording(path: Path) -> bool:
    other = path.suffix.lower() in _NOT_MEDIA_SUFFIXES or _BACKUP.search(path.name)
    return not (other or is_picture(path))


def numbered_pictures(folder: Path) -> list[Path]:
    """The frames of a clip that is a folder, in order."""
    return [path for path in entries(folder) if is_picture(path) and re.search(r"\d", path.stem)]


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
