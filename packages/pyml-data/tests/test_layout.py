"""Separators, quotes, and what stands above, between and below the rows."""

import pytest

TABLE = "name,area,price\nflat,50.5,120\nhouse,140.25,310\nbarn,80.5,95\nhut,12.5,20\n"
EXPECTED = {
    "name": ["flat", "house", "barn", "hut"],
    "area": [50.5, 140.25, 80.5, 12.5],
    "price": [120, 310, 95, 20],
}
HEADER, BODY = TABLE.split("\n", 1)


@pytest.mark.parametrize(
    "text",
    [
        *(TABLE.replace(",", sep) for sep in (";", "\t", "|", ", ", " ; ")),
        *(TABLE.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n", " \n")),
        TABLE.rstrip(),
        TABLE.replace("\n", "\r\n", 2),
        TABLE.replace(",120", ', "120"'),
        f"{HEADER},\n{BODY}",
        HEADER + "\n" + BODY.replace("\n", ",\n"),
        "\n\n" + TABLE,
        TABLE.replace(",", ";").replace(".", ","),
    ],
)
def test_same_table_however_it_is_split(tables, text):
    assert tables.lists(text) == EXPECTED
    assert not tables.warned


@pytest.mark.parametrize(
    "above",
    [
        "Homes\n",
        "Homes,,\n,,\n",
        "Homes, by size\n",
        "Homes of the north\nAs of 2024\n\n",
        "# exported 2024-01-31\n# source: a, b, c\n",
        "#comment\n",
        "sep=,\n",
        "Exported,2024-01-31\nRows,4\n",
        "Exported,2024-01-31,\nRows,4,\n,,\n",
        "Details,Values,\n",
        "1,2,3,4,5\n",
        "note\n" * 12,
    ],
)
def test_lines_above_the_header_are_skipped_and_reported(tables, above):
    assert tables.lists(above + TABLE) == EXPECTED
    assert "Skipped" in tables.notes


def test_details_as_wide_as_the_table_end_at_a_blank_line(tables):
    assert tables.lists("Site,North\nBy,Ann\n\nx,y\n1,2\n3,5\n") == {"x": [1, 3], "y": [2, 5]}
    assert tables.lists("Prices\n\nprice\n1\n3\n") == {"price": [1, 3]}


def test_separator_line_is_obeyed(tables):
    assert tables.lists("sep=;\na,b;c\n1,5;2,5\n") == {"a,b": [1.5], "c": [2.5]}


def test_commas_in_names_and_numbers_do_not_outvote_semicolons(tables):
    assert tables.lists("w, kg;h, m\n1,5;2,5\n") == {"w, kg": [1.5], "h, m": [2.5]}


def test_lines_quoted_as_a_whole_are_no_column(tables):
    assert "quoted as a whole" in tables.error('"a,b"\n"1,2"\n"3,4"\n')


@pytest.mark.parametrize("text", ['{"a": 1, "b": 2}\n' * 2, "<!DOCTYPE html>\n<p>Sign in</p>\n"])
def test_other_text_formats_are_no_table(tables, text):
    assert "not a table" in tables.error(text)


def test_skip_rows_overrides_the_search(tables):
    assert tables.lists('one,two,three\n"open\n' + TABLE, skip_rows=2) == EXPECTED
    assert tables.read("Homes,,\n" + "a,b,c\n" * 2, skip_rows=0).columns[0] == "Homes"
    assert "no rows" in tables.error(TABLE, skip_rows=9)


@pytest.mark.parametrize("first", ["#", "# of rooms", "#id"])
def test_name_may_start_with_a_hash(tables, first):
    assert tables.lists(f"{first},y\n1,2\n3,5\n") == {first: [1, 3], "y": [2, 5]}


def test_row_of_units_is_skipped(tables):
    assert tables.lists(f"{HEADER}\n,m²,[EUR]\n{BODY}") == EXPECTED
    assert "line 2, which gives units" in tables.warned


@pytest.mark.parametrize("filler", [",,", " , , ", "   ", "NA,NA,NA", "-,?,", ",,,,,", HEADER])
def test_rows_without_data_are_dropped(tables, filler):
    assert tables.lists(TABLE.replace("barn", filler + "\nbarn") + filler + "\n") == EXPECTED
    assert "Dropped 2 rows" in tables.notes


def test_missing_mark_keeps_its_place_in_a_single_column(tables):
    assert tables.lists("x\n1\nNA\n3\n") == {"x": [1, None, 3]}
    assert tables.lists("x\n1\n\n3\n") == {"x": [1, 3]}
    assert "Blank lines were dropped" in tables.warned


def test_named_empty_column_is_reported(tables):
    assert tables.lists("a,b,c\n1,,2\n3,,5\n")["b"] == [None, None]
    assert "Every cell is empty or missing in 'b'" in tables.notes


@pytest.mark.parametrize(
    "below",
    [
        "Source: land registry\n",
        "Source: registry, 2024\n",
        "\n(4 rows)\n",
        "Prepared by Ann Lee,,\n",
        "# end\n",
        "```",
    ],
)
def test_footer_is_skipped_and_reported(tables, below):
    assert tables.lists(TABLE + below) == EXPECTED
    assert "below the table" in tables.warned


def test_last_row_with_only_a_name_is_data(tables):
    assert tables.lists(TABLE + "shed,,\n")["name"][-1] == "shed"
    reviews = (
        "text,label\n" + "not bad at all,good\n" * 5 + "the longest of all these reviews by far,\n"
    )
    assert len(tables.read(reviews)) == 6
    assert len(tables.read("a,,\nb,1,2\n", header=False)) == 2


@pytest.mark.parametrize("rows", [3, 300])
@pytest.mark.parametrize(("row", "count"), [("x,1,2,3", "4 fields"), ("x,1", "2"), ("x", "1")])
@pytest.mark.parametrize("after", ["", "\n", "\nb,3,4\n"])
def test_uneven_row_names_its_line_and_both_counts(tables, rows, row, count, after):
    message = tables.error("name,x,y\n" + "a,1,2\n" * rows + row + after)
    assert f"line {rows + 2} has {count}" in message
    assert "the table has 3" in message


@pytest.mark.parametrize(
    "text", ["a,b\nx,1,2\ny,3,4\n", "a,b\nx,y,z\nu,v,w\n", "a,b,c\n1,2\n3,4\n"]
)
def test_header_of_another_width_is_not_passed_over(tables, text):
    assert "line 2 has" in tables.error(text)


def test_late_value_in_a_column_without_a_header_is_an_uneven_row(tables):
    assert "line 202 has 3" in tables.error("a,b\n" + "1,2,\n" * 200 + "1,2,3\n")


@pytest.mark.parametrize("rows", [2, 300])
@pytest.mark.parametrize("end", ['2,"cut of', '2,"open\n3,b\n', '2,"', '2, "open\n'])
def test_quote_left_open_is_an_error(tables, rows, end):
    assert f"line {rows + 2} opens a quote" in tables.error("n,t\n" + "1,a\n" * rows + end)


def test_rows_swallowed_by_stray_quotes_are_pointed_out(tables):
    tables.read('n,t\n1,a\n2,"\n3,b\n4,"\n5,c\n')
    assert "line 3 runs over lines that look like rows" in tables.warned


def test_quotes_that_start_late_and_long_cells(tables):
    long = "word, " * 30_000 + "end"
    frame = tables.read("n,t\n" + "1,a\n" * 5000 + f'2,"{long}"\n3,"say ""hi"""\n4,5" disk\n')
    assert frame["t"].tolist()[-3:] == [long, 'say "hi"', '5" disk']


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_numbers_count_titles_blank_lines_and_breaks_in_cells(tables, end):
    text = 'Title\n\nt,x\n"two\nlines",1\n\n,\n' + "a,2\n" * 8
    assert tables.lists(text.replace("\n", end))["t"][0] == "two\nlines"
    assert not tables.warned.count("stray")
    assert "line 16: 'oops'" in tables.error((text + "b,oops\n").replace("\n", end))


@pytest.mark.parametrize("total", ["Total,283.75,545", "Grand total,,545", "Razem,283.75,545"])
def test_row_of_sums_is_named_and_left_out(tables, total):
    assert tables.lists(f"{TABLE}{total}\n") == EXPECTED
    assert "line 6" in tables.warned
    assert "equals the column sums" in tables.warned


def test_total_label_may_stand_under_dates(tables):
    frame = tables.read("day,n\n2024-01-01,5\n2024-01-02,7\nTotal,12\n")
    assert (len(frame), frame["day"].dtype.kind) == (2, "M")


@pytest.mark.parametrize("text", ["firm,n\nShell,5\nBP,7\nTotal,9\n", "t,n\na,1\nb,2\nc,3\nd,6\n"])
def test_doubtful_total_is_kept_with_a_warning(tables, text):
    assert len(tables.read(text)) == text.count("\n") - 1
    assert "may be a total" in tables.warned


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3\n4,5,6\n",
        "5.1,3.5,setosa\n4.9,3.1,setosa\n",
        "Ann,23,170\nBob,31,182\n",
        "2024-01-31,5\n2024-02-01,6\n",
        "1.5,?\n2.5,3\n",
        "7\n8\n",
    ],
)
def test_first_row_of_data_is_never_lost(tables, text):
    assert "--no-header" in tables.error(text)
    frame = tables.read(text, header=False)
    assert (len(frame), frame.columns[0]) == (2, "column1")


def test_skip_rows_makes_numbers_names(tables):
    assert tables.lists("10,5\n1,2\n", skip_rows=0) == {"10": [1], "5": [2]}


@pytest.mark.parametrize("text", ["land,2019,2020\nPeru,5,6\n", "0,1,2,3\n5,6,7,9\n"])
def test_years_and_positions_are_names_with_a_warning(tables, text):
    assert len(tables.read(text)) == 1
    assert "--no-header" in tables.warned


def test_space_separated_file_offers_the_separator(tables):
    text = TABLE.replace(",", "   ").replace("\n", " \n")
    assert "--sep" in tables.error(text)
    assert tables.lists(text, sep=" ") == EXPECTED


@pytest.mark.parametrize("text", ["price\n1,5\n2,5\n3,25\n", "price\n1,5\n2\n3,25\n4,5\n"])
def test_one_column_of_decimal_commas_offers_the_separator(tables, text):
    assert "--sep" in tables.error(text)
    assert tables.lists(text, sep=";")["price"][0] == 1.5


@pytest.mark.parametrize("cells", [["New York", "San Jose"], ["cheap; loud", "fine", "good"]])
def test_one_column_of_text(tables, cells):
    assert tables.lists("\n".join(["the text", *cells])) == {"the text": cells}


def test_names_are_stripped_normalised_and_made_distinct(tables):
    frame = tables.read(' Price ,cafe\u0301,a,a,a_2,,a,"two\nlines"\n1,2,3,4,5,6,7,8\n')
    assert list(frame) == ["Price", "café", "a", "a_3", "a_2", "column6", "a_4", "two lines"]
    assert "renamed: 'a_3', 'a_4'" in tables.notes


def test_index_from_pandas_is_left_out_only_if_it_numbers_the_rows(tables):
    assert tables.lists(",x\n1,5\n0,7\n2,9\n") == {"x": [5, 7, 9]}
    assert "numbers the rows" in tables.notes
    assert tables.lists(",x\nAnn,5\nBob,7\n") == {"column1": ["Ann", "Bob"], "x": [5, 7]}


@pytest.mark.parametrize(
    ("content", "x"),
    [
        ("x,y\n,\n1,2\n,\n\nx,y\n3,5\nNA,NA\n,\n", [None, 1, None, 3, None]),
        ("x,y\n1,2\n3,5\n,\nSource: a survey,\n,\n", [1, 3]),
        ('x\n\n1\n\n""\n3\n\n', [None, 1, None, None, 3]),
        ("x\r\r\n1\r\r\n3\r\r\n", [1, 3]),
        ({"sheet": [["x"], [1], [None], [3]]}, [1, None, 3]),
        ("x,y\n1,1\n2,1\n3,1\n6,3\n", [1, 2, 3, 6]),
        ("name,x\na,1\nb,2\nTotal,3\n", [1, 2]),
    ],
)
def test_every_row_keeps_rows_in_step_with_the_file(tables, content, x):
    assert tables.lists(content, every_row=True)["x"] == x


def test_every_row_still_names_the_right_line(tables):
    assert "line 8: 'oops'" in tables.error("x\n1\n\n2\n3\n4\n5\noops\n", every_row=True)


def test_a_row_like_the_only_other_is_no_total(tables):
    assert tables.lists("name,x\nSt Mary,4\nAll Saints,4\n")["x"] == [4, 4]
