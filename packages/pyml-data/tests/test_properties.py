"""What holds for any table, checked against the `csv` module, pandas and `strftime`."""

import contextlib
import csv
import io
from datetime import datetime

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from pyml_array import InputError

seeded = settings(max_examples=150)

words = st.text("abcé ,;|\"'\t\n", max_size=8).map(lambda middle: f"w{middle}z")
floats = st.floats(allow_nan=False, allow_infinity=False)
rows = st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), words, floats), min_size=1, max_size=8)
separators = st.sampled_from(",;\t|")


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@seeded
@given(
    rows,
    separators,
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["", "Title\r\n", "# note\r\n\r\n"]),
    st.sampled_from(["", " \r\n"]),  # A line of spaces takes the file past Arrow's parser.
)
def test_what_the_csv_module_writes_is_read_back(tables, rows, sep, quoting, above, below):
    text = above + as_csv([("n", "word", "x"), *rows], delimiter=sep, quoting=quoting) + below
    assert list(tables.read(text).itertuples(index=False)) == rows


@seeded
@given(rows, separators, st.data())
def test_no_uneven_row_is_hidden(tables, rows, sep, data):
    at = data.draw(st.integers(0, len(rows)))
    uneven = data.draw(st.sampled_from([(1, "w"), (1, "w", 2.5, 3)]))
    table = [("n", "word", "x"), *rows[:at], uneven, *rows[at:]]
    line = as_csv(table[: at + 1], delimiter=sep).count("\n") + 1
    assert f"line {line} has {len(uneven)} fields" in tables.error(as_csv(table, delimiter=sep))


@seeded
@given(
    st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} kg"]),
)
def test_numbers_survive_any_style(tables, cents, marks, template):
    style = str.maketrans(",.", marks)
    cells = [template.format(f"{cent / 100:,.2f}".translate(style)) for cent in cents]
    assert tables.column(cells) == [cent / 100 for cent in cents]
    assert tables.column(cells[:1], formats=tables.formats) == [cents[0] / 100]


@seeded
@given(
    st.lists(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)), min_size=1, max_size=20),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y-%m-%d", "%d %b %Y", "%B %d, %Y"]),
    st.sampled_from([" %H:%M:%S", " %I:%M:%S %p"]),
)
def test_dates_are_right_or_asked_about(tables, moments, day, time):
    cells = [moment.strftime(day + time) for moment in moments]
    expected = [moment.replace(microsecond=0) for moment in moments]
    is_open = all(m.day <= 12 for m in moments) and any(m.day != m.month for m in moments)
    if is_open and "%m" in day and not day.startswith("%Y"):
        assert "--date-format" in tables.column_error(cells)
    else:
        assert tables.column(cells) == expected
    assert tables.column(cells, date_format=day) == expected


fragments = st.sampled_from(
    [
        *'\n\n\n,,,;\t" 01.-#$%(e',
        "a",
        "NA",
        "Total",
        "\r",
        "é",
        "1,234",
        "2024-01-31",
        "1/2/24",
        "kg",
    ]
)


@settings(seeded, max_examples=400)
@given(st.lists(fragments, max_size=25).map("".join), st.booleans())
def test_any_text_gives_a_clear_error_or_a_table_that_reads_alike_again(tables, text, header):
    frame = None
    with contextlib.suppress(InputError):
        frame = tables.read(text, header=header)
    if frame is not None:
        again = tables.read(text, header=header, formats=tables.formats)
        pd.testing.assert_frame_equal(again, frame)


def test_large_file_agrees_with_pandas(tables):
    random, count = np.random.default_rng(0), 100_000
    frame = pd.DataFrame(
        {
            "n": random.integers(-5, 10**9, count),
            "x": np.where(random.random(count) < 0.1, np.nan, random.normal(size=count)),
            "city": random.choice(["Zürich", "New York, NY", "two\nlines"], count),
            "day": random.integers(0, 10**9, count).astype("M8[s]").astype("M8[us]"),
        }
    )
    pd.testing.assert_frame_equal(tables.read(frame.to_csv()), frame, check_exact=True)
