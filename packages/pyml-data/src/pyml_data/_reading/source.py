"""From a path to its bytes, and from bytes to UTF-8."""

import codecs
import ctypes
import gzip
import io
import math
import mmap
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from pyml_array import InputError
from pyml_array.errors import suggestion
from pyml_array.threads import parallel_for
from pyml_data._reading.notes import Note, option, shown
from pyml_data.pipes import remembered

MAX_BYTES = 2 << 30
MAX_EXPANSION = 200
ALWAYS_UNPACKED = 256 << 20

LINE_END = re.compile(rb"\r\n?|\n")

_GZIP = b"\x1f\x8b"
_BLOCK, _PART = 16 << 20, 4 << 20
_SAMPLE_BYTES = 1 << 16
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp932"]


def read_bytes(path: Path) -> bytes:
    """Return the content of a file or pipe, unpacked if it is gzip."""
    with _explained(path):
        return remembered(path, _content)


def _content(path: Path) -> bytes:
    with path.open("rb") as file:
        size = path.stat().st_size
        check_size(size)
        # A pipe has no size, and may have no end.
        raw = _read_file(file, size) if size else _read_to_end(file, check_size)
        if not raw.startswith(_GZIP):
            return raw
        source = io.BytesIO(raw)
        with gzip.GzipFile(fileobj=source) as packed:
            return _read_to_end(packed, lambda size: check_expansion(source.tell(), size))


@contextmanager
def opened(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a file or pipe of any size, unpacking it on the way if it is gzip."""
    with _explained(path), path.open("rb") as file:
        yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP) else file


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"There is no such file.{_similar_files(path)}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"The gzip data is cut off or damaged ({error}). Copy it again.") from None
    except (OSError, ValueError) as error:
        cause = "it is a folder" if path.is_dir() else getattr(error, "strerror", error)
        raise InputError(f"The file can't be read: {cause}.") from None


def _similar_files(path: Path) -> str:
    hint = suggestion(path.name, (other.name for other in path.parent.glob("*")))
    return f" {hint}" if hint.startswith("Did you mean") else ""


def _read_file(file: io.BufferedReader, size: int) -> bytes:
    """Most of the time goes into paging in fresh memory, which threads can share."""
    if size < _BLOCK or not hasattr(os, "preadv"):
        return file.read()
    content, counts = io.BytesIO(bytes(size)), []
    with content.getbuffer() as view:
        _ask_for_huge_pages(view)

        def read(part: int) -> None:
            with view[part * _PART : (part + 1) * _PART] as own:
                counts.append(os.preadv(file.fileno(), [own], part * _PART))

        parallel_for(math.ceil(size / _PART), read)
    is_whole = sum(counts) == size == os.fstat(file.fileno()).st_size
    return content.getvalue() if is_whole else file.read()


def _ask_for_huge_pages(view: memoryview) -> None:
    """Linux pages those in several times faster. NumPy asks for them too, but `bytes` doesn't."""
    if advice := getattr(mmap, "MADV_HUGEPAGE", None):
        pages = np.frombuffer(view, np.uint8)
        pages = pages[-pages.ctypes.data % mmap.PAGESIZE :]
        ctypes.CDLL(None).madvise(pages.ctypes, ctypes.c_size_t(len(pages)), advice)


def _read_to_end(file: io.BufferedIOBase, check: Callable[[int], None]) -> bytes:
    content = io.BytesIO()
    while block := file.read(_BLOCK):
        content.write(block)
        check(content.tell())
    return content.getvalue()


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"The table takes more than {MAX_BYTES >> 20:,} MiB, the most that is read at once. "
            "Split it, or read it in Python with read_chunks."
        )


def check_expansion(packed: int, unpacked: int) -> None:
    """Refuse a small file that would fill the memory, well before it does."""
    check_size(unpacked)
    if unpacked > max(ALWAYS_UNPACKED, MAX_EXPANSION * packed):
        raise InputError(
            f"The file unpacks to more than {ALWAYS_UNPACKED >> 20} MiB and {MAX_EXPANSION} times "
            "its own size, which is the limit. If you trust it, save it as plain CSV first."
        )


def as_utf8(raw: bytes, encoding: str | None, notes: list[Note]) -> bytes:
    """Return the text in `raw` as UTF-8 without a byte-order mark."""
    codec = guess_encoding(raw, notes) if encoding is None else encoding
    if encoding is not None or codec != "utf_8":
        raw = Decoder(codec).decode(raw, is_last=True)
    return raw.removeprefix(codecs.BOM_UTF8)


def guess_encoding(raw: bytes, notes: list[Note]) -> str:
    """Return the name of the codec that fits `raw`, which must end with a whole character."""
    # Text that is valid UTF-8 is UTF-8, however odd it looks, so none is ruled out for its looks.
    if b"\x00" not in raw[:_SAMPLE_BYTES] and _is_utf8(raw):
        return "utf_8"

    import charset_normalizer

    evidence = raw[:_SAMPLE_BYTES] if raw.isascii() else raw
    fits = charset_normalizer.from_bytes(evidence, cp_isolation=_ENCODINGS, threshold=10)
    guess = min((fit.encoding for fit in fits), key=lambda name: name != "utf_8", default=None)
    if guess is None:
        raise InputError(
            "This is not a workbook, a Parquet file or text in a usual encoding. "
            f"If it is text, name its encoding with {option('encoding')}."
        )
    if guess == "ascii":
        return "utf_8"
    if not guess.startswith("utf"):
        notes.append(
            Note(
                f"The encoding was guessed to be {guess}, which gives "
                f"{shown(_first_non_ascii_cell(raw.decode(guess, 'replace')))}. If that is wrong, "
                f"pass {option('encoding')} with the right one, such as 'cp1250'.",
                doubtful=True,
            )
        )
    return guess


def _is_utf8(raw: bytes) -> bool:
    if raw.isascii():
        return True
    buffers = [None, pa.py_buffer(np.array([0, len(raw)], np.int64)), pa.py_buffer(raw)]
    try:
        pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def count_lines(text: bytes) -> int:
    """Count the line breaks of any kind, several times faster than `bytes.count`."""
    codes = np.frombuffer(text, np.uint8)
    is_feed = codes == ord("\n")
    if b"\r" not in text:
        return int(np.count_nonzero(is_feed))
    is_break = codes == ord("\r")
    is_break[:-1] &= ~is_feed[1:]
    return int(np.count_nonzero(is_feed) + np.count_nonzero(is_break))


class Decoder:
    """Turns a file's bytes into UTF-8, in one piece or in several."""

    def __init__(self, encoding: str) -> None:
        self._encoding = encoding
        try:
            "".encode(encoding)  # refuses codecs such as base64
            self._decoder = codecs.getincrementaldecoder(encoding)()
        except (LookupError, ValueError):
            raise self._error(f"{encoding!r} is not a text encoding") from None

    def decode(
        self, raw: bytes, *, is_last: bool, lines_before: Callable[[], int] = lambda: 0
    ) -> bytes:
        """`lines_before` counts those of the earlier pieces, if a message needs them."""
        is_as_is = self._encoding == "utf_8" and not self._decoder.getstate()[0] and raw.isascii()
        try:
            return raw if is_as_is else self._decoder.decode(raw, is_last).encode()
        except UnicodeDecodeError as error:
            line = lines_before() + len(error.object[: error.start + 1].splitlines())
            raise self._error(f"Line {line} is not valid {self._encoding}") from None
        except ValueError as error:
            raise self._error(f"The file is not valid {self._encoding} ({error})") from None

    @staticmethod
    def _error(problem: str) -> InputError:
        return InputError(f"{problem}. Pass another {option('encoding')}, or none.")


def _first_non_ascii_cell(text: str) -> str:
    found = re.search(r"[^\x00-\x7f]", text)
    start = found.start() if found else 0
    cells = re.split(r'[,;\t|"\r\n]', text[max(start - 20, 0) : start + 30])
    return next((cell for cell in cells if not cell.isascii()), "")
