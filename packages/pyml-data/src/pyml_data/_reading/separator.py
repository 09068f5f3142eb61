"""Choosing the character between the fields of a text file."""

import csv
import re
from collections.abc import Iterable
from contextlib import suppress

from pyml_array import InputError
from pyml_data._reading.header import Head, Layout
from pyml_data._reading.notes import option, shown_row
from pyml_data._reading.spelling import looks_like_date, looks_like_value, unit_of

_CANDIDATES = ",;\t|"
_SAMPLE_CHARACTERS = 16_000
_FEWEST_LINES = 5
_LONG_RUN = re.compile(rf"""([^{_CANDIDATES}"'\n]{{100}})[^{_CANDIDATES}"'\n]+""")

# ASCII's unit separator, which text doesn't hold: each line stays one cell.
ONE_COLUMN = "\x1f"


def find_separator(lines: Iterable[str]) -> str:
    sample = _sample(lines)
    text = "".join(sample)
    widths = {sep: _widths(sample, sep, '"' in text) for sep in _CANDIDATES if sep in text}
    splitting = [sep for sep in widths if _may_separate(sep, widths[sep])]
    if not splitting:
        return ONE_COLUMN
    even = [sep for sep in splitting if len(set(widths[sep])) == 1]
    # Commas stand in names and numbers; the other candidates seldom do in every row.
    even = [sep for sep in even if sep != ","] or even
    if len(even) == 1:  # The usual case, which needn't wait for clevercsv to be imported.
        return even[0]

    import clevercsv

    # Its time grows with the square of a word's length, and it can't take a NUL.
    text = _LONG_RUN.sub(r"\1", text.replace("\0", ""))
    with suppress(clevercsv.Error):  # for a very long cell
        dialect = clevercsv.Sniffer().sniff(text, delimiters="".join(even or splitting))
        if dialect is not None and dialect.delimiter:
            return str(dialect.delimiter)
    # Rows of uneven length must be reported as such, and not pass for a single column.
    return max(even or splitting, key=lambda sep: sum(width > 1 for width in widths[sep]))


def separator_of_numbers(lines: Iterable[str]) -> str:
    """Rows of any length show no even widths. But only a comma can stand inside a number."""
    sample = _sample(lines)
    usual = (sep for sep in "\t;|," if 2 * sum(sep in line for line in sample) > len(sample))
    return next(usual, " ")


def _widths(lines: list[str], sep: str, has_quotes: bool) -> list[int]:
    if has_quotes:
        return [len(row) for row in csv.reader(lines, delimiter=sep, skipinitialspace=True)]
    return [line.count(sep) + 1 for line in lines]


def _may_separate(sep: str, widths: list[int]) -> bool:
    """A single column of text may hold a semicolon here and there, but no unquoted comma."""
    later = widths[len(widths) // 2 :]
    is_usual = sum(width > 1 for width in later) * 2 > len(later)
    return is_usual or widths[0] > 1 or (sep == "," and max(widths) > 1)


def _sample(lines: Iterable[str]) -> list[str]:
    """Return the first whole lines, without the blank ones and the comments above them."""
    sample: list[str] = []
    size = 0
    for line in lines:
        if line.strip() and (sample or not line.startswith(("# ", "##", "```"))):
            sample.append(line.rstrip("\r\n") + "\n")
            size += len(line)
        if size > _SAMPLE_CHARACTERS and len(sample) >= _FEWEST_LINES:
            break
    return sample


def check_one_column(head: Head, layout: Layout) -> None:
    """Stop at a single column that is really several."""
    rows = [head[index][0] for index in head.used if index >= layout.start]
    lines = [*filter(None, layout.header), *rows]
    for sep in _CANDIDATES if any(layout.header) else ():
        if sep in lines[0] and len({line.count(sep) for line in lines}) == 1:
            raise InputError(
                f"Each line is quoted as a whole, and so is one cell ({shown_row(lines[:1])}). "
                f"Remove the quotes. If it is one column, pass {option('sep')} with ','."
            )
    fields = [line.split() for line in lines]
    if len({len(row) for row in fields}) > 1 or len(fields[0]) < 2 or not rows:
        return
    units = {unit_of(row) for row in rows}
    if all(map(looks_like_date, rows)) or (len(units) == 1 and None not in units):
        return
    if any(all(map(looks_like_value, cells)) for cells in zip(*fields[-len(rows) :], strict=True)):
        raise InputError(
            f"The columns seem to be separated by spaces ({shown_row(rows[:1])}). If so, pass "
            f"{option('sep')} with ' '. If it is one column, pass ','."
        )
