"""From a path to its bytes, and from bytes to UTF-8."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable
from pathlib import Path

import charset_normalizer

from pyml_array import InputError
from pyml_array.errors import suggestion
from pyml_data._reading.notes import Note, option, shown

MAX_BYTES = 2 << 30
MAX_EXPANSION = 200
ALWAYS_UNPACKED = 256 << 20

_BLOCK = 16 << 20
_SAMPLE_BYTES = 1 << 16
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp932"]


def read_bytes(path: Path) -> bytes:
    """Return the content of a file or pipe, unpacked if it is gzip."""
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            check_size(size)
            # A pipe has no size, and may have no end.
            raw = file.read() if size else _read_to_end(file, check_size)
    except FileNotFoundError:
        raise InputError(f"There is no such file.{_similar_files(path)}") from None
    except (OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        cause = "it is a folder" if path.is_dir() else getattr(error, "strerror", error)
        raise InputError(f"The file can't be read: {cause}.") from None
    return _unpacked(raw) if raw.startswith(b"\x1f\x8b") else raw


def _similar_files(path: Path) -> str:
    hint = suggestion(path.name, (other.name for other in path.parent.glob("*")))
    return f" {hint}" if hint.startswith("Did you mean") else ""


def _unpacked(packed: bytes) -> bytes:
    source = io.BytesIO(packed)
    try:
        with gzip.GzipFile(fileobj=source) as file:
            return _read_to_end(file, lambda size: check_expansion(source.tell(), size))
    except (EOFError, OSError, zlib.error) as error:
        raise InputError(f"The gzip data is cut off or damaged ({error}). Copy it again.") from None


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
            "Split it, or read a sample of its rows."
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
    if encoding is not None:
        return _decoded(raw, encoding).removeprefix(codecs.BOM_UTF8)
    evidence = raw[:_SAMPLE_BYTES] if raw.isascii() else raw
    # Text that is valid UTF-8 is UTF-8, however odd it looks, so none is ruled out for its looks.
    fits = charset_normalizer.from_bytes(evidence, cp_isolation=_ENCODINGS, threshold=10)
    guess = min((fit.encoding for fit in fits), key=lambda name: name != "utf_8", default=None)
    if guess is None:
        raise InputError(
            "This is not a workbook, a Parquet file or text in a usual encoding. "
            f"If it is text, name its encoding with {option('encoding')}."
        )
    if guess in ("ascii", "utf_8"):
        return raw.removeprefix(codecs.BOM_UTF8)
    content = _decoded(raw, guess).removeprefix(codecs.BOM_UTF8)
    if not guess.startswith("utf"):
        notes.append(
            Note(
                f"The encoding was guessed to be {guess}, which gives "
                f"{shown(_first_non_ascii_cell(content.decode()))}. If that is wrong, pass "
                f"{option('encoding')} with the right one, such as 'cp1250'.",
                doubtful=True,
            )
        )
    return content


def _decoded(raw: bytes, encoding: str) -> bytes:
    try:
        return raw.decode(encoding).encode()
    except UnicodeDecodeError as error:
        line = len(raw[: error.start + 1].splitlines())
        problem = f"Line {line} is not valid {encoding}"
    except (LookupError, ValueError):
        problem = f"{encoding!r} is not a text encoding"
    raise InputError(f"{problem}. Pass another {option('encoding')}, or none.")


def _first_non_ascii_cell(text: str) -> str:
    found = re.search(r"[^\x00-\x7f]", text)
    start = found.start() if found else 0
    cells = re.split(r'[,;\t|"\r\n]', text[max(start - 20, 0) : start + 30])
    return next((cell for cell in cells if not cell.isascii()), "")
