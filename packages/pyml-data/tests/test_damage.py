"""A damaged file gives a table or an `InputError`, and its other rows never change in silence."""

import csv
import io
import warnings
from contextlib import nullcontext
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import pyml_data as D
from pyml_data._reading import blocks

CASES = 200
ROWS = 14


class Damaged(NamedTuple):
    content: bytes
    untouched: list[int]  # the rows whose bytes, and the line breaks around them, are as they were
    has_its_top: bool


def damaged(top, rows, end, rng):
    """Cut the file, or flip, double or drop a byte, a quote or a line, or add a stray quote."""
    parts = [part.encode() for part in (top, *rows, end)]
    content, bounds = b"".join(parts), np.cumsum([0, *map(len, parts)])
    target, harm = rng.choice(["byte", "byte", "quote", "line"]), rng.integers(5)
    start = int(rng.integers(len(content)))
    if target == "quote" and b'"' in content:
        start = int(rng.choice(np.flatnonzero(np.frombuffer(content, np.uint8) == ord('"'))))
    stop = start + 1
    if target == "line":
        start, stop = content.rfind(b"\n", 0, start) + 1, content.index(b"\n", start) + 1
    old = content[start:stop]
    flipped = bytes([old[0] ^ 1 << rng.integers(8)]) + old[1:]
    new = [b"", flipped, old * 2, b"", b'"' + old][harm]
    stop = stop if harm else len(content)
    is_whole = [stop < bounds[at] or start >= bounds[at + 1] for at in range(len(parts))]
    untouched = np.flatnonzero(is_whole[1:-1]).tolist()
    return Damaged(content[:start] + new + content[stop:], untouched, is_whole[0])


def records(rng):
    words = ["Oslo", "New York, NY", 'a 5" disk', "Zürich", "two\nlines", "x"]
    return [
        (
            f"k{at}",
            int(rng.integers(-50, 5000)),
            round(float(rng.normal(0, 100)), int(rng.integers(1, 5))),
            words[rng.integers(rng.choice([2, 6]))],
            date(2024, 1, 13) + timedelta(int(rng.integers(15))),
        )
        for at in range(ROWS)
    ]


def csv_lines(rows, **dialect):
    def line(row):
        csv.writer(text := io.StringIO(), **dialect).writerow(row)
        return text.getvalue()

    return [*map(line, rows)]


def as_csv(rng):
    quoting = [csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL][rng.integers(3)]
    dialect = {"delimiter": rng.choice([*",,\t|"]), "lineterminator": rng.choice(["\n", "\r\n"])}
    top, *rows = csv_lines(
        [("key", "n", "x", "word", "day"), *records(rng)], quoting=quoting, **dialect
    )
    return top, rows, ""


def as_german_csv(rng):
    cells = [
        (key, f"{n:,}".replace(",", "."), str(x).replace(".", ","), word, f"{day:%d.%m.%Y}")
        for key, n, x, word, day in records(rng)
    ]
    top, *rows = csv_lines([("key", "n", "x", "word", "day"), *cells], delimiter=";")
    return top, rows, ""


def as_sexp(rng):
    def spelled(cell):
        text = str(cell).replace('"', '\\"')
        return text if isinstance(cell, int | float) else f'"{text}"'

    rows = [f" ({' '.join(map(spelled, row))})\n" for row in records(rng)]
    return '(("key" "n" "x" "word" "day")\n', rows, ")\n"


def as_libsvm(rng):
    def pairs():
        chosen = np.sort(rng.choice(np.arange(1, 13), rng.integers(1, 6), replace=False))
        return " ".join(f"{index}:{rng.normal():.3g}" for index in chosen)

    return "", [f"{at} {pairs()}\n" for at in range(ROWS)], ""


def as_ragged(rng):
    rows = [
        (*rng.normal(size=rng.integers(4, 9)).round(3), rng.choice(["up", "far, down"]))
        for _ in range(ROWS)
    ]
    return "", csv_lines(rows, lineterminator="\n"), ""


def table_rows(path):
    return [*D.read_table(path).itertuples(index=False, name=None)]


def chunk_rows(path):
    return [*pd.concat(D.read_chunks(path, 5)).itertuples(index=False, name=None)]


def libsvm_rows(path):
    X, y = D.read_libsvm(path)
    ends = zip(y, X.indptr, X.indptr[1:], strict=False)
    return [(label, *X.indices[a:b], *X.data[a:b]) for label, a, b in ends]


def libsvm_table_rows(path):
    rows = D.read_table(path).to_dict("records")
    return [{name: value for name, value in row.items() if value} for row in rows]


def ragged_rows(path):
    table = D.read_ragged(path)
    labels = table.columns({"label": -1})["label"]
    for note in table.notes:
        if note.doubtful:
            warnings.warn(note.text, D.TableWarning, stacklevel=1)
    return [
        (*each, label) for each, label in zip(table.sequences(without=[-1]), labels, strict=True)
    ]


@pytest.mark.parametrize(
    ("written", "rows_of", "is_scanned"),
    [
        (as_csv, table_rows, False),
        (as_csv, table_rows, True),
        (as_csv, chunk_rows, False),
        (as_german_csv, table_rows, False),
        (as_sexp, table_rows, False),
        (as_libsvm, libsvm_rows, False),
        (as_libsvm, libsvm_table_rows, False),
        (as_ragged, ragged_rows, False),
    ],
)
def test_damage(outcome, scanning, monkeypatch, written, rows_of, is_scanned):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 300)
    rng, faults, compared = np.random.default_rng(int(is_scanned)), [], 0
    with scanning() if is_scanned else nullcontext():
        for case in range(CASES):
            if case % 25 == 0:
                top, rows, end = written(rng)
                whole = outcome(top + "".join(rows) + end, rows_of)
                assert len(whole.result) == ROWS
            harmed = damaged(top, rows, end, rng)
            found = outcome(harmed.content, rows_of)
            if not found.error and set(found.warned) <= set(whole.warned):
                left, compared = iter(found.result), compared + 1
                if not all(whole.result[row] in left for row in harmed.untouched):
                    faults.append(harmed.content)
    assert not faults
    assert compared > CASES / 10


def test_rows_swallowed_after_a_lost_quote_are_pointed_out(tables):
    tables.read('n,city,x\n1,Oslo,2\n3,"Lima, PE,4\n5,Rome,6\n7,"Bonn",8\n9,Bern,0\n')
    assert "line 3 runs over lines that look like rows" in tables.warned
    tables.read('n,address,x\n1,"1 Main St, Apt 2\nSpringfield, IL",2\n3,a 5" disk,4\n')
    assert not tables.warned


def test_one_cell_that_would_divide_a_column_by_1000_is_named(tables):
    tables.read("n;x\n4.639;1,5\n3.01;2,25\n1.200;3,5\n7.450;1\n")
    assert "because of '3.01' on line 3" in tables.warned
    tables.column(["4,639", "3,01", "1,200", "7,450"])
    assert "because of '3,01' on line 3" in tables.warned


def test_a_single_index_0_is_pointed_out(tables):
    path = tables.write("1 1:2 10:3\n" * 5 + "1 0:3 1:2\n")
    with pytest.warns(D.TableWarning, match="line 6, the index 0"):
        D.read_libsvm(path)


def test_a_faulty_line_at_the_top_of_a_libsvm_file_is_named(tables):
    assert "line 2" in tables.error("1 1:2\n1 1::2\n0 2:3\n")
