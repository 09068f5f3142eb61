"""A table as a Lisp list of lists. It is only ever taken apart, never evaluated."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_data._reading.cells import Grid, as_columns
from pyml_data._reading.notes import NO_HEADER, Note, option, shown, shown_row
from pyml_data._reading.options import Options
from pyml_data._reading.spelling import tidied

_COMMENT = r";[^\r\n]*+|\#\|.*?\|\#"
_FILLER = rf"(?:[\s\x00\x1a]++|{_COMMENT})*+"
_START = re.compile(rf"{_FILLER}['`]?\#?\({_FILLER}\#?\(".encode(), re.DOTALL)
_TOKEN = re.compile(
    rf"""{_FILLER}(?:
        (?P<number>[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[edfsl][+-]?[0-9]++)?)(?![^\s()";])
        |(?P<open>['`]?\#?\()|(?P<close>\))
        |"(?P<text>(?:[^"\\]++|\\.)*+)"
        |(?P<ratio>[+-]?[0-9]{{1,300}}/0*+[1-9][0-9]{{0,300}})(?![^\s()";])
        |(?P<symbol>[^\s()";\#'`,][^\s()";]*+)
        |(?P<other>[^\s()]++)|\Z)""",
    re.DOTALL | re.VERBOSE | re.IGNORECASE,
)
_EXPONENT_MARKS = str.maketrans("dfslDFSL", "e" * 8)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_MISSING = ("nil", "na")


def is_sexp(start: bytes) -> bool:
    return bool(_START.match(start[: 1 << 16]))


def sexp_grid(content: bytes, options: Options, notes: list[Note]) -> Grid:
    """Read rows of strings, numbers and symbols. The first holds the names."""
    text = content.decode()
    records = list(islice(_records(text), options.skip_rows, None))
    if not records or not records[0][1]:
        raise InputError("There are no rows: the list is empty.")
    _, first, numbers = records[0]
    if options.header and all(numbers):
        raise InputError(
            f"The first row holds numbers, not names: {shown_row(first)}. Pass {NO_HEADER}."
        )
    body = records[1:] if options.header else records
    for start, cells, _ in body:
        if len(cells) != len(first):
            raise InputError(
                f"The row on {_line(text, start)} has {counted(len(cells), 'field')} and the table "
                f"has {len(first)}: {shown_row(cells)}. Write nil for a missing value."
            )
    return Grid(
        [tidied(name) if options.header else "" for name in first],
        as_columns([[cells for _, cells, _ in body]], len(first)),
        lambda row: _line(text, body[row][0]),
        np.array([numbers for *_, numbers in body], bool).reshape(-1, len(first)),
    )


def _records(text: str) -> Iterator[tuple[int, list[str], list[bool]]]:
    """Yield each row's position, its cells, and which of them are numbers."""
    depth, start, is_closed = 0, 0, False
    cells: list[str] = []
    numbers: list[bool] = []
    for token in _TOKEN.finditer(text):
        if (kind := token.lastgroup) is None:
            break
        if depth == 2 and kind not in ("open", "close", "other"):
            cells.append(_cell(kind, token[kind]))
            numbers.append(kind in ("number", "ratio"))
        elif kind == "open" and depth < 2 and not is_closed:
            depth, start, cells, numbers = depth + 1, token.end(), [], []
        elif kind == "close" and depth:
            depth -= 1
            is_closed = not depth
            if depth:
                yield start, cells, numbers
        else:
            place = _line(text, token.start(kind))
            raise InputError(f"On {place}, {shown(token[kind])} {_fault(token[kind], depth)}")
    if depth:
        raise InputError(
            f"The list is never closed after {_line(text, start)}. Add the missing parenthesis; if "
            "the file is cut off, copy it again."
        )


def _cell(kind: str, token: str) -> str:
    if kind == "number":
        plain = token.translate(_EXPONENT_MARKS).removesuffix(".").lstrip("+")
        return (plain.lstrip("0") or "0") if plain.isdecimal() else plain
    if kind == "ratio":
        numerator, denominator = token.split("/")
        return repr(int(numerator) / int(denominator))
    if kind == "text":
        return _ESCAPE.sub(r"\1", token) if "\\" in token else token
    return "" if token.lower() in _MISSING else token


def _fault(token: str, depth: int) -> str:
    if token.endswith("(") and depth == 2:
        return "opens a list inside a row. A table is nested only two deep."
    if token.startswith(("#", "'", "`", ",")):
        return "is Lisp code, which is never run. Write a number, a string or nil."
    if token.startswith('"'):
        return "opens a string that is never closed."
    return (
        f"stands outside {'a row' if depth else 'the table'}. If this is no list of lists, name "
        f"the character between its fields with {option('sep')}."
    )


def _line(text: str, position: int) -> str:
    return f"line {len(text[: position + 1].splitlines())}"
