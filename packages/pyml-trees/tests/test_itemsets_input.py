import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

from pyml_array import InputError
from pyml_trees import frequent_itemsets

MATRIX = np.random.default_rng(0).random((70, 9)) < 0.4
MATRIX[:, 0] |= ~MATRIX.any(axis=1)  # a long table can't show an empty basket
NAMES = list("abcdefghi")
NUMBERS = [np.flatnonzero(row).tolist() for row in MATRIX]
BASKETS = [[NAMES[item] for item in basket] for basket in NUMBERS]
LONG = (
    pd.DataFrame({"id": range(70), "item": BASKETS}).explode("item").sample(frac=1, random_state=0)
)
each_library = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])


def found(transactions, support=0.05, **options):
    return list(frequent_itemsets(transactions, support, **options).items())


def as_text(transactions, **options):
    sets = frequent_itemsets(transactions, 0.01, **options)
    return {" & ".join(sorted(map(str, items))): count for items, count in sets.items()}


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        np.asfortranarray,
        lambda X: X.astype(np.int8),
        lambda X: np.asfortranarray(X, float),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: sparse.csr_matrix(X).todense(),
        sparse.csr_array,
        sparse.csc_matrix,
        sparse.coo_array,
        lambda X: sparse.lil_matrix(X.astype(float)),
        pd.DataFrame,
        lambda X: [np.flatnonzero(row) for row in X],
    ],
)
def test_matrices_equal_lists_of_column_numbers(form):
    assert found(form(MATRIX)) == found(NUMBERS)


@pytest.mark.parametrize(
    "make",
    [
        lambda: (iter(basket) for basket in BASKETS),
        lambda: [set(basket) for basket in BASKETS],
        lambda: [basket[::-1] * 2 for basket in BASKETS],
        lambda: [[*basket, None, np.nan, pd.NA, " "] for basket in BASKETS],
        lambda: pd.Series(BASKETS),
        lambda: pl.Series(BASKETS),
        lambda: np.where(MATRIX, np.array(NAMES, object), None),
        lambda: np.where(MATRIX, NAMES, ""),
        lambda: pd.DataFrame(MATRIX, columns=NAMES),
        lambda: pd.DataFrame(MATRIX, columns=NAMES).astype({"a": int, "b": "boolean", "c": "Int8"}),
        lambda: pd.DataFrame(MATRIX, columns=NAMES).astype(pd.SparseDtype(bool)),
        lambda: pd.DataFrame(MATRIX, columns=NAMES).astype(pd.SparseDtype(int, 1)),
        lambda: pl.DataFrame(MATRIX, schema=NAMES).cast({"a": pl.Int64}),
    ],
)
def test_other_forms_equal_lists_of_names(make):
    assert found(make()) == found(BASKETS)


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_of_several_blocks(order):
    matrix = np.random.default_rng(0).random((30_001, 77)) < 0.05
    assert found(np.asarray(matrix, order=order), 0.002) == found(sparse.csr_array(matrix), 0.002)


def test_baskets_are_read_before_the_next_one_is_asked_for():
    rows = [(1, "a"), (1, "b"), (2, "a")]
    groups = itertools.groupby(rows, key=lambda row: row[0])
    baskets = ((item for _, item in group) for _, group in groups)
    assert as_text(baskets) == {"a": 2, "b": 1, "a & b": 1}


@each_library
@pytest.mark.parametrize(
    "key",
    [
        lambda ids: ids,
        lambda ids: ids + 2**60,
        lambda ids: ids / 4,
        lambda ids: ids.astype(str),
        lambda ids: ids.astype("datetime64[us]"),
    ],
)
def test_long_tables_equal_baskets(frame, key):
    rows = pd.concat([LONG, LONG[:20]])
    table = frame({"Id": key(rows["id"].to_numpy()), "item": rows["item"].tolist()})
    assert found(table, key="id", item="item") == found(BASKETS)


@each_library
def test_several_item_and_key_columns(frame):
    table = frame(
        {"day": [1, 1, 2], "till": ["x", "x", "x"], "size": [1, None, 1], "tea": ["a", "a", None]}
    )
    items = ["size", "tea"]
    expected = {"size = 1": 2, "tea = a": 1, "size = 1 & tea = a": 1}
    assert as_text(table, key=["till", "day"], item=items) == expected
    assert as_text(table, item=items) == {**expected, "tea = a": 2}


def test_empty_baskets_count():
    table = pd.DataFrame({"id": [1, 2, 3], "item": ["tea", None, None]})
    assert found(table, 0.34, key="id", item="item") == found([["tea"], [], []], 0.34) == []
    assert found([[], []]) == found(np.zeros((2, 0))) == found(sparse.csr_array((2, 3))) == []


def test_items_of_mixed_types():
    assert as_text([[1, "1", (2, 3)], [(2, 3)]])["(2, 3)"] == 2


def test_the_items_0_and_1_are_not_always_a_matrix():
    assert as_text([[0, 1], [0]]) == {"0": 2, "1": 1, "0 & 1": 1}


def test_a_sparse_matrix_is_left_as_it_is():
    matrix = sparse.csr_array(([1, 0, 1], [2, 1, 0], [0, 3]))
    assert as_text(matrix) == {"0": 1, "2": 1, "0 & 2": 1}
    assert matrix.indices.tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("transactions", "message"),
    [
        ([], "no baskets"),
        (np.zeros((0, 3)), "no baskets"),
        (None, "got a NoneType"),
        ("baskets.csv", "read_table"),
        (Path("baskets.csv"), "read_table"),
        ([["tea"], "tea,milk"], "basket 1 is the single string 'tea,milk'"),
        ([["tea"], None], "basket 1 is None"),
        ([{"tea": 0}], "basket 0 is a dict"),
        ({"monday": ["tea"]}, r"values\(\)"),
        ([[["tea"]]], "hashable"),
        ([[1, 0, 1], [0, 1, 1]], "could be a matrix"),
        ([[True, False], [False, True]], "could be a matrix"),
        ([[1, 0, None], [0, 1, 1]], "could be a matrix"),
        ([["1", "0", "1"], ["0", "1", "1"]], "could be a matrix"),
        ([[2, 0, 1], [0, 0, 3], [1, 0, 0]], "could be a matrix"),
        (list(MATRIX), "could be a matrix"),
        (np.ones(3), r"shape \(3,\)"),
        (np.array([[0, 1], [2, 0]]), "row 1, column 0 is 2"),
        (np.array([[0, 1], [2, 0]]).T, "row 0, column 1 is 2"),
        (np.array([[0, np.nan]]), "missing value at row 0, column 1"),
        (np.ma.masked_equal([[0, 1]], 0), "masked"),
        (sparse.csc_array([[0, 1], [0.5, 0]]), "row 1, column 0 is 0.5"),
        (sparse.coo_array(([1, 1], ([0, 0], [1, 1]))), "row 0, column 1 is 2"),
        (sparse.csr_array(([1], [7], [0, 1]), shape=(1, 2)), "not a valid sparse matrix"),
        (LONG, "key= .* item="),
        (pd.DataFrame({"id": [1, 2], "item": [1, 1]}), "column 'id' is 2.*key="),
        (pd.DataFrame({"tea": [True, None]}), "missing value at row 1, column 'tea'"),
        (pl.DataFrame({"tea": [True, None]}), "missing value at row 1, column 'tea'"),
        (pd.DataFrame([[1, 0]], columns=["tea", "tea"]), "tea"),
        (pl.LazyFrame({"tea": [1]}), "got a LazyFrame"),
    ],
)
def test_bad_transactions(transactions, message):
    with pytest.raises(InputError, match=message):
        frequent_itemsets(transactions, 0.5)


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LONG, {"key": "id"}, "item must name"),
        (LONG, {"key": "id", "item": "itme"}, "Did you mean 'item'"),
        (LONG, {"key": "id", "item": ["id", "item"]}, "both key and item"),
        (BASKETS, {"item": "item"}, "columns of a data frame"),
        (pd.DataFrame({"item": BASKETS}), {"item": "item"}, "holds lists"),
        (pd.DataFrame({"k": ["a", None], "i": [1, 2]}), {"key": "k", "item": "i"}, "row 2"),
        (pl.DataFrame({"k": [1, None], "i": [1, 2]}), {"key": "k", "item": "i"}, "row 2"),
    ],
)
def test_bad_tables(table, options, message):
    with pytest.raises(InputError, match=message):
        frequent_itemsets(table, 0.5, **options)
