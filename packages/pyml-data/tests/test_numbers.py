import pytest

FORTY_NINE = [f"{n}.5" for n in range(49)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12,5", "3"], [12.5, 3]),
        (["1.234,5", "-7,25"], [1234.5, -7.25]),
        (["1 234,5", "12\u00a0000", "1\u202f000,25"], [1234.5, 12000, 1000.25]),
        (["1,234.5", "12"], [1234.5, 12]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["1.234.567", "1.000"], [1234567, 1000]),
        (["1'234.5", "1\u2019000"], [1234.5, 1000]),
        (["12,34,567", "1,000"], [1234567, 1000]),
        (["\uff11\uff12\uff0e\uff15", "3"], [12.5, 3]),
        (["\u22125", "(1,200.50)", "7-", "+2", "- 3"], [-5, -1200.5, -7, 2, -3]),
        (["1e3", "-2.5E-2", ".5", "5."], [1000, -0.025, 0.5, 5]),
        (["1,5E-2", "2"], [0.015, 2]),
        ([" 12 ", "3\x00"], [12, 3]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["007.5", "010.0"], [7.5, 10]),
    ],
)
def test_number_styles(tables, cells, expected):
    assert tables.column(cells) == expected
    assert not tables.warned


def test_whole_numbers_are_integers_unless_one_is_missing(tables):
    frame = tables.read('a,b,c,d\n1,1,1.0,"1,000,000"\n2,,2.0,5\n')
    assert [str(dtype) for dtype in frame.dtypes] == ["int64", "float64", "float64", "int64"]


@pytest.mark.parametrize("odd", ["about 51.5", "#DIV/0!", "5 kg", "0x1F", "1_000", "10²"])
def test_one_odd_cell_is_never_a_category(tables, odd):
    message = tables.column_error([*FORTY_NINE, odd])
    assert all(part in message for part in ("'x'", "line 51", repr(odd), "--missing", "--categ"))
    assert tables.column([*FORTY_NINE, odd], missing=[odd])[-2:] == [48.5, None]
    assert tables.column([*FORTY_NINE, odd], text=[" X"])[-2:] == ["48.5", odd]


def test_hexadecimal_among_integers_is_no_number(tables):
    assert "'0x1F'" in tables.column_error([*range(1, 40), "0x1F"])


def test_share_of_numbers_decides(tables):
    assert "'many'" in tables.column_error(["1", "2", "3", "4", "many"])
    assert tables.column(["1", "2", "3", "many"]) == ["1", "2", "3", "many"]
    assert "75% of its cells are numbers" in tables.warned
    assert tables.column(["1", "few", "many"]) == ["1", "few", "many"]
    assert not tables.warned
    assert "#DIV/0!" in tables.column_error(["1", "#DIV/0!", "#DIV/0!"])


def test_few_numbers_among_many_marks_are_found(tables):
    assert tables.column(["NA"] * 3000 + ["1,5"] + [""] * 900)[2999:3002] == [None, 1.5, None]


def test_missing_marks_are_counted(tables):
    marks = ["", "NA", "n/a", "NaN", "null", "?", "-", " ", "#N/A"]
    assert tables.column([*FORTY_NINE, *marks])[48:] == [48.5] + [None] * 9
    assert "9 in 'x'" in tables.notes


def test_numeric_mark_matches_in_any_spelling(tables):
    assert tables.column(["-999", "-999.0", "1.5"], missing="-999") == [None, None, 1.5]


@pytest.mark.parametrize("cell", ["inf", "-Infinity", "1e999"])
def test_infinity_is_an_error_with_its_line(tables, cell):
    assert f"line 51: {cell!r} is not a finite" in tables.column_error([*FORTY_NINE, cell])


@pytest.mark.parametrize(
    ("cell", "sep", "value", "other"),
    [("1,234", ",", 1234, ","), ("1,234", ";", 1.234, "."), ("1.234", ";", 1.234, ",")],
)
def test_two_styles_are_reported_and_can_be_chosen(tables, cell, sep, value, other):
    assert tables.column([cell, "12"], sep) == [value, 12]
    assert f"{cell!r} was read as {value}" in tables.warned
    assert "--decimal" in tables.warned
    assert tables.column([cell, "12"], sep, decimal=other) == [
        {1234: 1.234, 1.234: 1234}[value],
        12,
    ]
    assert not tables.warned


def test_decimal_point_in_a_comma_separated_file_is_only_noted(tables):
    assert tables.column(["1.234", "2.500"]) == [1.234, 2.5]
    assert "--decimal" in tables.notes
    assert not tables.warned


def test_neighbours_settle_the_style(tables):
    assert tables.lists("a;b\n1.234;2,5\n2.000;3,5\n")["a"] == [1234, 2000]
    assert "--decimal" in tables.warned


def test_one_style_in_a_column(tables):
    assert "line 4: '3,5' is not written" in tables.column_error(["1.5", "2.5", "3,5"])
    assert "line 2: '1.5' is not written" in tables.column_error(["1.5"], decimal=",")


@pytest.mark.parametrize(
    ("cells", "unit", "expected"),
    [
        (["12 kg", "3.5kg"], "kg", [12, 3.5]),
        (["$12", "-$1,200.50", "($3)", "$-4", "5"], "$", [12, -1200.5, -3, -4, 5]),
        (["12,50 €", "1.200,00\u00a0€"], "€", [12.5, 1200]),
        (["50%", "12.5 %"], "%", [0.5, 0.125]),
        (["2 years", "1 year", "9 years"], "years", [2, 1, 9]),
        (["80 m²", "45 m²"], "m²", [80, 45]),
    ],
)
def test_shared_unit_is_named(tables, cells, unit, expected):
    assert tables.column(cells) == expected
    assert f"unit {unit!r}" in tables.warned


def test_units_are_never_mixed(tables):
    assert "'500 g' is not a number in 'kg'" in tables.column_error(["1 kg"] * 9 + ["500 g"])
    assert "'12' lacks the column's unit" in tables.column_error(["1%", "2%", "12"])
    assert tables.column(["$1", "€2"]) == ["$1", "€2"]
    assert "mixes the units" in tables.warned


@pytest.mark.parametrize(
    "cells",
    [
        ["90210", "01234", "10001"],
        ["10001"] * 40 + ["00501"],
        ["01234", "90210", "10001", "20001", "12345-6789"],
        ["+4930123456", "+4940123456"],
        ["192.168.100.101", "192.168.100.102"],
        ["12345678901234567890123", "1"],
        ["A12", "A13"],
        ["1st", "2nd"],
        ["12B", "14B"],
        ["1.2.10", "1.3.11"],
    ],
)
def test_codes_stay_as_written(tables, cells):
    assert tables.column(cells) == cells


@pytest.mark.parametrize("gap", ["", "NA"])
def test_integers_past_float_precision_are_not_damaged(tables, gap):
    large = 2**53 + 1
    assert tables.column([large, -large]) == [large, -large]
    assert tables.column([large, gap])[0] == str(large)
    assert "too many digits" in tables.notes


def test_notes_on_a_wide_table_are_condensed(tables):
    tables.read(";".join(f"c{n}" for n in range(50)) + "\n" + ";".join(["1,234"] * 50))
    assert tables.notes.count("two number styles") == 3
    assert "and 39 more" in tables.notes


def test_only_bytes_make_an_ip_address(tables):
    assert tables.column(["192.168.100.255"]) == ["192.168.100.255"]
    assert tables.column(["192.168.100.256"]) == [192_168_100_256]
