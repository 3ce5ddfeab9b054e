"""A file, plain or gzipped, as blocks of whole lines."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BufferedIOBase, TextIOWrapper
from pathlib import Path

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.storage.files import ENCODING_NAMES, encoding_of
from bpsearch.storage.tables import limits

GZIP_SIGNATURE = b"\x1f\x8b"
ENCODING_SAMPLE_BYTES = 16_000_000
HEAD_CHARACTERS = 500_000
BLOCK_CHARACTERS = 4_000_000
BLOCK_LINES = 500
"""Each column of a block has a fixed cost, so the blocks of a wide table are up to eight times as long."""


class TextFile:
    def __init__(self, path: Path, gzipped: bool, encoding: str | None) -> None:
        self.path, self.name, self._gzipped = path, path.name, gzipped
        limits.check_size(path, path.stat().st_size)
        if gzipped:
            _ = self.max_lines  # Refuses an oversized file before any of it is parsed.
        self.encoding = encoding or self._guess_encoding()
        unusual = not encoding and self.encoding != "utf_8"
        self.notes = [f"Read as {self.encoding} text. If accents look wrong, set encoding."] if unusual else []

    @cached_property
    def max_lines(self) -> int:
        size, lines = 0, 1
        with self._open() as stream:
            while block := stream.read(1 << 20):
                size += len(block)
                lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n"))) + 1
                if b"\r" in block:
                    lines += block.count(b"\r") - block.count(b"\r\n")
                limits.check_size(self.path, size)
        return lines

    def blocks(self) -> Iterator[str]:
        """Every kind of line end comes out as a line feed. The first block is small, but holds several rows."""
        with self._open() as stream, TextIOWrapper(stream, self.encoding) as text:  # type: ignore[type-var]
            block = text.read(HEAD_CHARACTERS).removeprefix("\ufeff")
            if block.count("\n") < 100:
                block += text.read(BLOCK_CHARACTERS)
            wanted = BLOCK_LINES * len(block) // (block.count("\n") + 1)
            size = min(max(wanted, BLOCK_CHARACTERS), 8 * BLOCK_CHARACTERS)
            while block:
                end = text.readline(limits.MAX_LINE)
                if len(end) == limits.MAX_LINE:
                    raise InputError(
                        f"{self.name} has a line of over {limits.MAX_LINE:,} characters, which is the limit."
                    )
                yield block + end
                block = text.read(size)

    def _guess_encoding(self) -> str:
        with self._open() as stream:
            sample = stream.read(ENCODING_SAMPLE_BYTES)
        # A cut at an even length, after two ASCII bytes, splits no character of UTF-8 or UTF-16.
        end = next((end for end in range(ENCODING_SAMPLE_BYTES, 0, -2) if sample[end - 2 : end].isascii()), None)
        if not (encoding := encoding_of(sample[:end])):
            raise self._undecodable(ENCODING_NAMES)
        return encoding

    def _undecodable(self, encodings: str) -> InputError:
        return InputError(
            f'{self.name} is not {encodings} text. Save it as UTF-8, or name its encoding, as in encoding = "cp1252".',
            "data.encoding",
        )

    @contextmanager
    def _open(self) -> Iterator[BufferedIOBase]:
        try:
            with gzip.open(self.path) if self._gzipped else self.path.open("rb") as stream:
                yield stream
        except UnicodeError:
            raise self._undecodable(self.encoding) from None
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{self.name} is damaged or cut short: {error}.") from None
