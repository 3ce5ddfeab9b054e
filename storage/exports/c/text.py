"""Users' names and numbers as C text. No name can end a comment or become code."""

import json
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from numpy.typing import NDArray

_ENDS_OR_OPENS_COMMENT = re.compile(r"\*(?=/)|(?<=/)\*")
_TRIGRAPH = re.compile(r"(?<=\?)\?")
_LONGEST_IDENTIFIER = 40


def quoted(name: str) -> str:
    """For a comment: a JSON string."""
    text = json.dumps(name, ensure_ascii=False)
    text = "".join(character if character.isprintable() else json.dumps(character)[1:-1] for character in text)
    for risky in (_ENDS_OR_OPENS_COMMENT, _TRIGRAPH):
        text = risky.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    return text


def identifier(name: str) -> str:
    """The name's letters and digits, without accents, and with one underscore between words. It may be empty."""
    unaccented = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return "_".join(re.findall(r"[A-Za-z0-9]+", unaccented))


def distinct_identifiers(names: Iterable[str]) -> list[str]:
    """In capitals, to follow a prefix. Where names come out alike, the later ones are numbered."""
    found: dict[str, None] = {}
    for position, name in enumerate(names):
        word = identifier(identifier(name)[:_LONGEST_IDENTIFIER]).upper() or str(position)
        while word in found:
            word = f"{word}_{position}"
        found[word] = None
    return list(found)


def literals(values: NDArray[Any]) -> list[str]:
    """Of a flat array. A float32 gets the fewest digits that give it back exactly."""
    if values.dtype.kind == "f":
        return [f"{text}f" for text in values.astype(str).tolist()]
    if values.dtype.kind == "S":
        return [_character(byte) for byte in values.tobytes()]
    return [str(value) for value in values.tolist()]


def _character(byte: int) -> str:
    """Texts are lists of characters, since C99 promises no string literal of more than 4,095."""
    is_plain = chr(byte).isascii() and chr(byte).isprintable() and chr(byte) not in "'\\"
    return f"'{chr(byte)}'" if is_plain else f"'\\{byte:o}'"
