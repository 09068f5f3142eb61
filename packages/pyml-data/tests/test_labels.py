import pytest


def test_marks_are_labels_among_text(tables):
    cells = ["EU", "NA", "None", "", "  "]
    assert tables.column(cells) == ["EU", "NA", "None", None, None]
    assert "'NA', 'None' was kept as a label" in tables.notes
    assert tables.column(cells, missing=["NA"]) == ["EU", None, "None", None, None]


@pytest.mark.parametrize("others", [0, 3000])
def test_labels_are_stripped_and_composed(tables, others):
    cells = ["flat ", "\u00a0flat", "cafe\u0301", "café", *(f"name{n}" for n in range(others))]
    assert tables.column(cells)[:4] == ["flat", "flat", "café", "café"]
    assert not tables.notes


@pytest.mark.parametrize("variant", ["Flat", "flat.", "\uff46lat"])
def test_labels_that_nearly_agree_are_reported(tables, variant):
    assert tables.column(["flat", variant, "house"]) == ["flat", variant, "house"]
    assert f"'flat', {variant!r}" in tables.warned


def test_booleans_have_one_spelling(tables):
    assert tables.column(["TRUE", "false", "True", "NA"]) == ["True", "False", "True", None]
    assert tables.column(["true"], formats=tables.formats) == ["True"]
    assert tables.column(["true"], text="x") == ["true"]


def test_mistyped_text_column_gets_the_nearest_name(tables):
    assert "Did you mean 'Price'?" in tables.error("Price,b\n1,2\n", text=["prise"])


def test_columns_limits_what_is_typed(tables):
    text = "Area,when,note\n1,01/02/2024,a\n2,03/04/2024,b\n"
    assert tables.lists(text, columns=[" AREA", "absent"]) == {"Area": [1, 2]}
    assert tables.read(text, columns=["absent"]).shape == (2, 0)


def test_exact_spelling_chooses_between_names_that_differ_in_case(tables):
    assert tables.lists("a,A\n1,2\n", text=["A"]) == {"a": [1], "A": ["2"]}


@pytest.mark.parametrize("row", [0, 1500, 2999])
@pytest.mark.parametrize("padded", [" a b", "a b ", "a b\t"])
def test_one_padded_cell_is_found_among_names_with_spaces(tables, row, padded):
    cells = [f"name {n}" for n in range(3000)]
    cells[row] = padded
    assert tables.column(cells)[row] == "a b"
