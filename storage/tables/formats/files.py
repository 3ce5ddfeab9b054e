"""A file's bytes, however they are packed, and its text as blocks of whole lines."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from io import TextIOWrapper
from pathlib import Path
from typing import IO, Any

import numpy as np

from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.model.phrases import listing
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells.spelling import fold

ENCODING_SAMPLE_BYTES = 16_000_000
HEAD_CHARACTERS = 500_000
BLOCK_CHARACTERS = 4_000_000
BLOCK_LINES = 500
"""Each column of a block has a fixed cost, so the blocks of a wide table are up to eight times as long."""
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_NO_TABLE = re.compile(r"(^|/)(\.|__MACOSX|readme|licen[cs]e|metadata|index$)|(/|\.names|\.md|\.pdf|\.html?)$", re.I)


class File:
    def __init__(self, path: Path, member: str | int | None) -> None:
        if not path.is_file():
            if path.exists():
                raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}, not a file.")
            nearby = [each.name for each in path.parent.glob("*")]
            raise InputError(f"There is no file {path}.{did_you_mean(path.name, nearby)}")
        self.path, self.name, self._member, self.start = path, path.name, "", b""
        self._unpack: Callable[[Any], Any] | None = None
        with self.open() as stream:
            start = stream.read(8)
            self._unpack = next((_UNPACKERS[each] for each in _UNPACKERS if start.startswith(each)), None)
            if start.startswith(b"PK\x03\x04") and zipfile.is_zipfile(stream):
                self._member = self._choose_member(zipfile.ZipFile(stream).namelist(), member)
        limits.check_size(path, path.stat().st_size)
        if self._unpack or self._member:
            _ = self.max_lines  # Refuses an oversized file before any of it is parsed.
        with self.open() as stream:
            self.start = stream.read(20)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
                if self._member:
                    stream = stack.enter_context(zipfile.ZipFile(stream).open(self._member))
                yield stack.enter_context(self._unpack(stream)) if self._unpack else stream
        except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            if isinstance(error, PermissionError):
                raise InputError(f"{self.path} cannot be read: {error.strerror}.") from None
            raise InputError(f"{self.name} is damaged or cut short: {error}.") from None

    @cached_property
    def max_lines(self) -> int:
        size, lines = 0, 1
        with self.open() as stream:
            while block := stream.read(1 << 20):
                size += len(block)
                lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) + 1
                if b"\r" in block:
                    lines += block.count(b"\r") - block.count(b"\r\n")
                limits.check_size(self.path, size)
        return lines

    def _choose_member(self, names: list[str], chosen: str | int | None) -> str:
        if _WORKBOOK_PARTS.intersection(names):
            return ""
        tables = [name for name in names if not _NO_TABLE.search(name)] or names
        if len(tables) == 1:
            return tables[0]
        if chosen is None:
            raise InputError(f"{self.name} holds {listing(tables, 20)}. Set sheet to the one to read.", "data.sheet")
        return find_sheet(self.name, tables, chosen)


def find_sheet(file: str, names: Sequence[str], sheet: str | int) -> str:
    by_position = {str(number): each for number, each in enumerate(names, 1)}
    by_name = {fold(each): each for each in names}
    if found := (by_name | by_position if isinstance(sheet, int) else by_position | by_name).get(fold(str(sheet))):
        return found
    raise InputError(f"{file} has no sheet {sheet!r}. Its sheets are {listing(names, 20)}.", "data.sheet")


class TextFile:
    def __init__(self, file: File, encoding: str | None) -> None:
        self.file, self.name = file, file.name
        self.encoding = encoding or self._guess_encoding()
        unusual = not encoding and self.encoding != "utf_8"
        self.notes = [f"Read as {self.encoding} text. If letters look wrong, set encoding."] if unusual else []
        self.head = next(self.blocks(), "")

    def blocks(self) -> Iterator[str]:
        """Each ends in a line feed. The first is small but holds several rows, and the last holds any footer whole."""
        try:
            with self.file.open() as stream, TextIOWrapper(stream, self.encoding) as text:
                block = text.read(HEAD_CHARACTERS).removeprefix("\ufeff")
                if block.count("\n") < 100:
                    block += text.read(BLOCK_CHARACTERS)
                wanted = BLOCK_LINES * len(block) // (block.count("\n") + 1)
                size = min(max(wanted, BLOCK_CHARACTERS), 8 * BLOCK_CHARACTERS)
                while block:
                    end = text.readline(limits.MAX_LINE)
                    limits.check_line(self.name, len(block) - block.rfind("\n") + len(end))
                    following = text.read(size)
                    if len(following) < HEAD_CHARACTERS // 10:
                        end, following = end + following, ""
                    yield block + (end if (end or block).endswith("\n") else end + "\n")
                    block = following
        except UnicodeError:
            raise self._undecodable(self.encoding) from None

    def _guess_encoding(self) -> str:
        from charset_normalizer import from_bytes

        with self.file.open() as stream:
            sample = stream.read(ENCODING_SAMPLE_BYTES)
        # A cut at an even length, after two ASCII bytes, splits no character of UTF-8 or UTF-16.
        end = next((end for end in range(ENCODING_SAMPLE_BYTES, 0, -2) if sample[end - 2 : end].isascii()), None)
        # A table is not prose, so `chunk_size=0` has none of it judged as such, and valid UTF-8 wins.
        encodings = ["utf_8", "utf_16", "cp1252"]
        best = from_bytes(
            sample[:end], steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False
        ).best()
        if best is None:
            raise self._undecodable("UTF-8, UTF-16 or Windows-1252")
        return best.encoding

    def _undecodable(self, encodings: str) -> InputError:
        return InputError(
            f'{self.name} is not {encodings} text. Save it as UTF-8, or name its encoding, as in encoding = "cp1252".',
            "data.encoding",
        )
