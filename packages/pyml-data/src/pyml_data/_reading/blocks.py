"""A text file of any size, as blocks of whole lines in UTF-8."""

import codecs
import csv
import io
from collections.abc import Iterator
from itertools import islice

from pyml_array import InputError
from pyml_data._reading.header import HEAD_ROWS
from pyml_data._reading.notes import Note
from pyml_data._reading.source import LINE_END, Decoder, check_size, count_lines, guess_encoding

BLOCK_BYTES = 8 << 20
_LONGEST_ROW = 256 << 20
_TOP_LINES, _LARGEST_TOP = 4 * HEAD_ROWS, 64 << 20


class TextBlocks:
    """Reads ahead, so that the last block is never short: it is where footnotes are judged.

    Attributes:
        ahead: The text that has been read but not yet taken.
        lines_taken: The number of lines before it.
    """

    def __init__(
        self, file: io.BufferedIOBase, start: bytes, encoding: str | None, notes: list[Note]
    ) -> None:
        """`start` is what was read from `file`: a block, unless the file is shorter."""
        # A line feed is a whole character in the codecs that are guessed; UTF-16 takes two bytes.
        is_wide = b"\x00" in start[:1024]
        whole = len(start) if is_wide or len(start) < BLOCK_BYTES else _end_of_lines(start)
        self._decoder = Decoder(encoding or guess_encoding(start[:whole] or start, notes))
        self._file, self._is_read = file, False
        self.ahead = self._decoder.decode(start, is_last=False).removeprefix(codecs.BOM_UTF8)
        self.lines_taken = 0

    def top(self) -> bytes:
        """Return the lines ahead, without taking them."""
        size = 2 * BLOCK_BYTES
        while self._fill(size) and not _has_top(self.ahead) and size < _LARGEST_TOP:
            size *= 2
        return self.ahead if self._is_read else self.ahead[: _end_of_lines(self.ahead) or None]

    def rest(self) -> bytes:
        """Return all that is left, within the limit of a table that is read at once."""
        parts, size = [self.ahead], len(self.ahead)
        while not self._is_read:
            parts.append(self._read(parts))
            check_size(size := size + len(parts[-1]))
        return b"".join(parts)

    def blocks(self, sep: str | None = None, skipped: int = 0) -> Iterator[tuple[bytes, int, bool]]:
        """Yield each block, the number of lines before it, and whether it is the last.

        With `sep`, no block ends inside a quoted cell. The first `skipped` lines hold no cells.
        """
        size = BLOCK_BYTES
        while self._fill(size + BLOCK_BYTES):
            block = self.ahead[: _end_of_lines(self.ahead, size)]
            if sep is not None and b'"' in block:
                block = _whole_rows(block, sep, 0 if self.lines_taken else skipped)
            if not block:
                if (size := 2 * size) > _LONGEST_ROW:
                    raise InputError(
                        f"The row on line {self.lines_taken + 1} runs on for more than "
                        f"{_LONGEST_ROW >> 20} MiB. If it opens a quote, close or remove that."
                    )
                continue
            self.ahead, size = self.ahead[len(block) :], BLOCK_BYTES
            yield block, self.lines_taken, False
            self.lines_taken += count_lines(block)
        yield self.ahead, self.lines_taken, True

    def _fill(self, size: int) -> bool:
        """Read until `size` bytes are ahead, and return whether the file goes on after them."""
        while len(self.ahead) < size and not self._is_read:
            self.ahead += self._read([self.ahead])
        return not self._is_read

    def _read(self, ahead: list[bytes]) -> bytes:
        raw = self._file.read(BLOCK_BYTES)
        self._is_read = len(raw) < BLOCK_BYTES

        def lines_before() -> int:
            text = b"".join(ahead)
            is_one_break = text.endswith(b"\r") and raw.startswith(b"\n")
            return self.lines_taken + count_lines(text) - is_one_break

        return self._decoder.decode(raw, is_last=self._is_read, lines_before=lines_before)


def _has_top(text: bytes) -> bool:
    return any(islice(LINE_END.finditer(text), _TOP_LINES - 1, None))


def _end_of_lines(text: bytes, size: int | None = None) -> int:
    """Return where the last line within `size` ends. A last carriage return may be half a break."""
    size = len(text) if size is None else min(size, len(text))
    feed = text.rfind(b"\n", 0, size)
    return max(feed, text.rfind(b"\r", feed + 1, max(0, size - 1))) + 1


def _whole_rows(block: bytes, sep: str, skipped: int) -> bytes:
    """Cut off a last row whose quoted cell is still open."""
    # The last line with a quote settles it, if it ends a row whether or not it starts in a cell.
    start = _end_of_lines(block, block.rfind(b'"') + 1)
    last = block[start:].splitlines(keepends=True)[0]
    if not skipped and all(_closed_lines([line], sep) for line in (last, b'"' + last)):
        return block
    lines = block.splitlines(keepends=True)
    closed = _closed_lines(lines[skipped:], sep)
    return b"".join(lines[: skipped + closed]) if closed else b""


def _closed_lines(lines: list[bytes], sep: str) -> int:
    """Return how many of the first lines make whole rows."""
    # A further line joins an open cell, and otherwise makes a row of its own.
    reader = csv.reader(map(bytes.decode, [*lines, b"\n"]), delimiter=sep, skipinitialspace=True)
    return [0, *(reader.line_num for _ in reader)][-2]
