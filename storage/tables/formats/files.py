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
from bpsearch.storage.tables.cells import fold
from bpsearch.storage.tables.options import ReadOptions

ENCODING_SAMPLE_BYTES = 16_000_000
HEAD_CHARACTERS, HEAD_LINES = 500_000, 40
BLOCK_CHARACTERS, BLOCK_LINES = 4_000_000, 500
"""Each column of a block has a fixed cost, so the blocks of a wide table grow to hold this many lines."""
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}
_NO_TABLE = re.compile(r"(^|/)(\.|__MACOSX|readme|licen[cs]e|metadata|index$)|(/|\.names|\.md|\.pdf|\.html?)$", re.I)


class File:
    def __init__(self, path: Path, options: ReadOptions) -> None:
        if not path.is_file():
            if path.exists():
                raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or a device'}, not a file.")
            nearby = [each.name for each in path.parent.glob("*")]
            raise InputError(f"There is no file {path}.{did_you_mean(path.name, nearby)}")
        self.path, self.name, self.options = path, path.name, options
        self.notes: list[str] = []
        self._member = ""
        self._unpack: Callable[[Any], Any] | None = None
        with self.open() as stream:
            start = stream.read(8)
            self._unpack = next((_UNPACKERS[each] for each in _UNPACKERS if start.startswith(each)), None)
            if start.startswith(b"PK\x03\x04") and zipfile.is_zipfile(stream):
                self._member = self._choose_member(zipfile.ZipFile(stream).namelist())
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

    def blocks(self) -> Iterator[str]:
        """The text, in whole lines. The first block is small."""
        try:
            with self.open() as stream, TextIOWrapper(stream, self._encoding) as text:
                block = text.read(HEAD_CHARACTERS).removeprefix("\ufeff")
                line_length = len(block) // (block.count("\n") + 1)
                block += text.read(np.clip(HEAD_LINES * line_length - len(block), 0, BLOCK_CHARACTERS))
                while block:
                    end = text.readline(limits.MAX_LINE)
                    limits.check_line(self.name, len(block) - block.rfind("\n") + len(end))
                    yield block + (end if (end or block).endswith("\n") else end + "\n")
                    block = text.read(np.clip(BLOCK_LINES * line_length, BLOCK_CHARACTERS, 8 * BLOCK_CHARACTERS))
        except UnicodeError:
            raise self._undecodable(self._encoding) from None

    @cached_property
    def _encoding(self) -> str:
        if self.options.encoding:
            return self.options.encoding
        from charset_normalizer import from_bytes

        with self.open() as stream:
            sample = stream.read(ENCODING_SAMPLE_BYTES)
        # A cut at an even length, after two ASCII bytes, splits no character of UTF-8 or UTF-16.
        end = next((end for end in range(ENCODING_SAMPLE_BYTES, 0, -2) if sample[end - 2 : end].isascii()), None)
        # A table is not prose, so `chunk_size=0` has none of it judged as such, and valid UTF-8 wins.
        guesses = from_bytes(sample[:end], steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False)
        if (best := guesses.best()) is None:
            raise self._undecodable("UTF-8, UTF-16 or Windows-1252")
        if best.encoding != "utf_8":
            self.notes.append(f"Read as {best.encoding} text. If letters look wrong, set encoding.")
        return best.encoding

    def _undecodable(self, encodings: str) -> InputError:
        advice = 'Save it as UTF-8, or name its encoding, as in encoding = "cp1252".'
        return InputError(f"{self.name} is not {encodings} text. {advice}", "data.encoding")

    def _choose_member(self, names: list[str]) -> str:
        if _WORKBOOK_PARTS.intersection(names):
            return ""
        tables = [name for name in names if not _NO_TABLE.search(name)] or names
        return tables[0] if len(tables) == 1 else self.chosen_sheet(tables)

    def chosen_sheet(self, names: Sequence[str]) -> str:
        """Of a workbook's sheets or an archive's files, the one that the user set."""
        sheet, choices = self.options.sheet, listing(names, 20)
        if sheet is None:
            raise InputError(f"{self.name} holds {choices}. Set sheet to the one to read.", "data.sheet")
        by_position = {str(number): each for number, each in enumerate(names, 1)}
        by_name = {fold(each): each for each in names}
        found = (by_name | by_position if isinstance(sheet, int) else by_position | by_name).get(fold(str(sheet)))
        if not found:
            raise InputError(f"{self.name} has no sheet {sheet!r}. Its sheets are {choices}.", "data.sheet")
        return found
