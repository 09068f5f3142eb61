"""Choosing the character between the fields of a text file."""

import csv
from collections.abc import Iterable

_CANDIDATES = ",;\t|"
_SAMPLE_CHARACTERS = 16_000
_FEWEST_LINES = 5

# ASCII's unit separator, which text doesn't hold: each line stays one cell.
ONE_COLUMN = "\x1f"


def find_separator(lines: Iterable[str]) -> str:
    sample = _sample(lines)
    widths = {
        sep: [len(row) for row in csv.reader(sample, delimiter=sep, skipinitialspace=True)]
        for sep in _CANDIDATES
    }
    splitting = [sep for sep in _CANDIDATES if sample and _may_separate(sep, widths[sep])]
    if not splitting:
        return ONE_COLUMN
    even = [sep for sep in splitting if len(set(widths[sep])) == 1]
    if len(even) == 1:  # The usual case, which needn't wait for clevercsv to be imported.
        return even[0]

    import clevercsv

    dialect = clevercsv.Sniffer().sniff("".join(sample), delimiters="".join(even or splitting))
    if dialect is not None and dialect.delimiter:
        return str(dialect.delimiter)
    # Rows of uneven length must be reported as such, and not pass for a single column.
    return max(even or splitting, key=lambda sep: sum(width > 1 for width in widths[sep]))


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
