"""Printing. Whatever comes from a user's file is shown as text, and can't steer the terminal."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any, TextIO

# Control characters, and the marks that reverse the direction of the text after them.
_STEERING = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    r"""Spell out what a terminal would act on, except line breaks.

    >>> print(inert("\x1b[2Jgone"))
    \x1b[2Jgone
    """
    return _STEERING.sub(lambda match: ascii(match[0])[1:-1], text)


def show(text: str = "", stream: TextIO | None = None) -> None:
    """Print a result, to standard output by default."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    printable = inert(text).encode(encoding, "backslashreplace").decode(encoding)
    print(printable, file=stream, flush=True)


def tell(text: str = "") -> None:
    """Print to standard error."""
    show(text, sys.stderr)


def show_json(result: dict[str, Any]) -> None:
    show(json.dumps(result))


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lay cells out in columns, counting wide characters as the terminal does."""
    from rich.cells import cell_len

    cells = [[inert(cell).replace("\n", r"\n") for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) + 2 for column in zip(*cells, strict=True)]
    return "\n".join(
        "".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    )
