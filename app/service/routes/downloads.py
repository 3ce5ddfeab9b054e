"""Answers that are files: their names, their notes, and an archive of several."""

import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

_NOTES_CHARACTERS = 3000  # Proxies refuse an answer whose headers pass 4 kB.


def attachment(stem: str, suffix: str) -> dict[str, str]:
    """The file's name in any script, and in ASCII for clients that know no other (RFC 6266)."""
    name = _file_stem(stem) + suffix
    plain = _file_stem(stem.encode("ascii", "replace").decode()) + suffix
    in_full = "" if name == plain else f"; filename*=UTF-8''{quote(name)}"
    return {"Content-Disposition": f'attachment; filename="{plain}"{in_full}'}


def _file_stem(text: str) -> str:
    """Keeps letters, their marks, digits, dots and dashes, which every file system takes."""
    kept = "".join(each if each in ".-" or unicodedata.category(each)[0] in "LMN" else "_" for each in text)
    return re.sub("_+", "_", kept).lstrip("._-") or "study"


def zipped(files: Mapping[Path, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, data in files.items():
            archive.writestr(path.name, data)
    return content.getvalue()


def notes_header(notes: list[str]) -> dict[str, str]:
    """As a JSON list, which is ASCII and on one line whatever the notes hold."""
    shown: list[str] = []
    for note in notes:
        if len(json.dumps([*shown, note])) <= _NOTES_CHARACTERS:
            shown.append(note)
    if len(shown) < len(notes):
        shown.append(f"And {len(notes) - len(shown):,} more, which `bpsearch predict` prints.")
    return {"X-Notes": json.dumps(shown)}
