import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer

import pyml_data as D
from pyml_array import InputError, NotFittedError, load, save

SHOP = {
    "price": [10.0, 12.0, None, 11.0, 900.0, 13.0],
    "town": ["Rome", None, "Oslo", "Oslo", "Rome", "Bern"],
    "rooms": [1, 2, 3, 4, -1, 6],
}
RULES = {"price": "grubbs", "town": ("frequency", 0.3), "rooms": ("value", -1)}


@pytest.mark.parametrize("file", ["airquality-dirty.csv", "original/original-airquality.sexp"])
def test_the_manual_s_air_quality(shared_data, file):
    dirty = D.read_table(shared_data / "clml" / file)
    outliers = {"Ozone": ("std", 2), "Solar.R": ("mean_deviation", 2), "Wind": "grubbs"}
    assert D.find_outliers(dirty, outliers).sum().tolist() == [0, 6, 11, 0, 0, 0, 0]
    fill = {"Ozone": "spline", "Solar.R": "min", "Wind": "max", "Temp": "median"}
    fill |= {"Month": "mode", "Day": "mode"}
    cleaner = D.Cleaner(outliers | {"Month": ("value", 5), "Day": "frequency"}, fill)
    clean = cleaner.fit_transform(dirty)
    assert_allclose(clean["Ozone"][[4, 9]], [27.0931685559, 2.4104000463], rtol=1e-10)
    assert clean.loc[8, ["Solar.R", "Wind", "Temp", "Month"]].tolist() == [36, 20.7, 79, 7]
    assert len(cleaner.changes(dirty)) == (clean != dirty).drop(columns="id").sum().sum()


@pytest.mark.parametrize("library", [pd, pl])
def test_a_cleaner_applies_what_it_learnt_and_says_what_it_changed(library, tmp_path):
    train = library.DataFrame(SHOP)
    save(D.Cleaner(RULES).fit(train), tmp_path / "cleaner")
    cleaner = load(tmp_path / "cleaner")
    assert cleaner.changes(train).drop(columns="old").to_numpy().tolist() == [
        [1, "town", "missing", "Rome"],
        [2, "price", "missing", 11.5],
        [4, "price", "outlier", 11.5],
        [4, "rooms", "outlier", 3],
        [5, "town", "outlier", "Rome"],
    ]
    report = cleaner.report_.loc["price"]
    assert report[["fill_value", "n_outliers", "n_missing"]].tolist() == [11.5, 1, 1]
    later = {"note": ["a", None], "Rooms": [-1, 9], "town": ["Kyiv", "Oslo"], "price": [14, 99]}
    clean = cleaner.transform(library.DataFrame(later))
    assert clean.equals(
        library.DataFrame(
            later | {"Rooms": [3, 9], "town": ["Rome", "Oslo"], "price": [14.0, 11.5]}
        )
    )
    assert train.equals(library.DataFrame(SHOP))


@pytest.mark.parametrize("method", ["mean", "median"])
def test_filling_agrees_with_scikit_learn(method):
    rng = np.random.default_rng(0)
    train, test = np.where(rng.random((2, 40, 3)) < 0.2, np.nan, 1e9 + rng.normal(size=(2, 40, 3)))
    expected = SimpleImputer(strategy=method).fit(train).transform(test)
    assert_allclose(D.Cleaner(fill=method).fit(train).transform(test), expected, rtol=1e-15)


@settings(max_examples=40)
@given(st.lists(st.integers(-9, 99) | st.none(), max_size=20), st.sampled_from([0.7, 1.3, 2.1]))
def test_outliers_follow_their_definitions(values, factor):
    column = pd.Series([*values, 0.01, 0.5], dtype=float)
    distance = (column - column.mean()).abs()
    for method, spread in {"std": column.std(), "mean_deviation": distance.mean()}.items():
        flagged = distance > factor * spread
        assert D.find_outliers(column, method, factor).equals(flagged)
        cleaned = D.Cleaner((method, factor), None).fit_transform(column.to_frame())
        assert cleaned[0].equals(column.mask(flagged))


@pytest.mark.parametrize("method", ["std", "mean_deviation", "grubbs"])
def test_rounding_makes_no_outliers_and_infinity_is_one(method):
    assert not D.find_outliers([0.3] * 30 + [0.1 + 0.2], method).any()
    assert D.find_outliers([1e-12, 3e-12] * 20 + [9e-11], method).nonzero()[0].tolist() == [40]
    assert D.find_outliers([1, 2, -np.inf, None, 3], method).tolist() == [0, 0, 1, 0, 0]


def test_frequencies_on_the_boundary_and_several_values():
    labels = ["a"] * 87 + ["b"] * 7 + ["c"] * 6 + [None]
    assert D.find_outliers(labels, "frequency", 0.07).sum() == 6
    assert D.find_outliers(labels, "value", ["b", "c"]).sum() == 13


def test_each_way_to_fill():
    gapped = [np.nan, 4, 1, 1, 4, 10]
    expected = {"zero": 0, "min": 1, "max": 10, "mean": 4, "median": 4, "mode": 4}
    assert {method: D.impute(gapped, method)[0] for method in expected} == expected
    assert_allclose(D.impute([None, 1, 2, None, 4, None], "spline"), np.arange(6), atol=1e-12)
    assert D.impute(["b", np.nan, "a", "a", "b"]).tolist() == list("bbaab")
    cleaner = D.Cleaner(fill="spline").fit(np.c_[gapped])
    assert_array_equal(cleaner.transform([[np.nan]]), [[4]])


@pytest.mark.parametrize(
    ("values", "dtype", "filled", "widened"),
    [
        ([1, None, 3], "Int64", 2, "Int64"),
        ([1, None, 2], "Int64", 1.5, "float64"),
        ([1, None, 2], "float32", 1.5, "float32"),
        ([True, None, True], "boolean", True, "boolean"),
        ([True, None, True], object, True, object),
        (["a", None, "b"], "category", "a", "category"),
        ([7, None, 7], "category", 7, "category"),
    ],
)
def test_types_and_the_index_are_kept(values, dtype, filled, widened):
    clean = D.impute(pd.Series(values, index=[5, 5, 1], dtype=dtype, name="x"))
    assert (clean.iloc[1], clean.name, clean.index.tolist()) == (filled, "x", [5, 5, 1])
    assert clean.dtype == widened


def test_one_method_goes_only_to_the_columns_that_it_suits():
    frame = pd.DataFrame(SHOP).assign(day=pd.to_datetime(["2024-01-01", None] * 3))
    assert D.impute(frame, "mean").isna().sum().tolist() == [0, 1, 0, 3]
    assert D.impute(frame).isna().sum().tolist() == [0, 0, 0, 3]
    cleaner = D.Cleaner({"rooms": ("value", -1)}, None).fit(frame)
    assert cleaner.transform(frame[["rooms"]])["rooms"].isna().sum() == 1


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: D.impute(t, {"town": "mean"}), "'town' holds values such as 'Rome'"),
        (lambda t: D.impute(t, {"prise": "mean"}), "Did you mean 'price'"),
        (lambda t: D.impute(t, "average"), "method must be one of"),
        (lambda t: D.impute(t.assign(none=np.nan)), "'none' has only gaps"),
        (lambda t: D.impute(t.assign(rooms=np.inf)), "'rooms' holds infinity in row 0"),
        (lambda t: D.impute(np.eye(2), {"a": "mean"}), "only positions"),
        (lambda t: D.find_outliers(t, "value"), "needs the value"),
        (lambda t: D.find_outliers(t, "std", -1), "number of deviations"),
        (lambda t: D.find_outliers(t[["rooms"]], "frequency"), "suits none"),
        (lambda t: D.Cleaner().fit(t).transform(t[["town"]]), "'price', 'rooms' are missing"),
        (lambda t: D.Cleaner().fit(t).transform(t.assign(rooms="two")), "needs numbers"),
    ],
)
def test_bad_input_is_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call(pd.DataFrame(SHOP))


def test_an_unfitted_cleaner_has_no_report():
    with pytest.raises(NotFittedError):
        D.Cleaner().report_  # noqa: B018


def test_listed_values_match_in_float32_and_in_a_set():
    assert D.find_outliers(np.float32([1, -99.9]), "value", -99.9).tolist() == [False, True]
    assert D.find_outliers([1, -1, -999], "value", {-1, -999}).tolist() == [False, True, True]


def test_polars_keeps_its_types_and_long_integers():
    kinds = {"id": pl.Int64, "small": pl.Int32, "kind": pl.Enum(["a", "b"])}
    frame = pl.DataFrame([[2**53 + 1, None, 2**53 + 3], [1, 1, None], [None, "b", "b"]], kinds)
    filled = D.impute(frame, "mode")
    assert filled.schema == frame.schema
    assert filled.rows() == [(2**53 + 1, 1, "b"), (2**53 + 1, 1, "b"), (2**53 + 3, 1, "b")]


def test_a_rare_flag_is_no_outlier_and_arrays_can_come_out_as_frames():
    X = np.column_stack([np.arange(100) < 3, np.r_[1e6, np.arange(99)]])
    cleaned = D.Cleaner("std").set_output(transform="pandas").fit_transform(X)
    assert (cleaned["x0"].sum(), cleaned["x1"].max()) == (3, 98)


def test_a_cleaned_frame_keeps_a_copy_of_the_attrs():
    frame = pd.DataFrame(SHOP)
    frame.attrs["units"] = ["EUR"]
    cleaned = D.impute(frame)
    assert cleaned.attrs == {"units": ["EUR"]}
    assert cleaned.attrs["units"] is not frame.attrs["units"]


def test_repeated_labels_of_rows_and_columns_are_kept():
    frame = pd.DataFrame([[1.0, "a", 5], [None, None, 6], [3.0, "a", 7]], [2, 2, 0], list("xxy"))
    filled, flags = D.impute(frame), D.find_outliers(frame, "std", 0.5)
    assert filled.to_numpy().tolist() == [[1, "a", 5], [2, "a", 6], [3, "a", 7]]
    assert flags.to_numpy().tolist() == [[1, 0, 1], [0, 0, 0], [1, 0, 1]]
    for result in filled, flags:
        assert (list(result.index), list(result.columns)) == ([2, 2, 0], list("xxy"))


def test_sparse_columns_are_cleaned():
    sparse = pd.arrays.SparseArray
    frame = pd.DataFrame({"a": sparse([1, np.nan, 3, 2]), "b": sparse([0, 0, 0, 9])})
    cleaned = D.Cleaner(("value", 9)).fit_transform(frame)
    assert cleaned.to_dict("list") == {"a": [1, 2, 3, 2], "b": [0, 0, 0, 0]}


@pytest.mark.parametrize("stored", ["int64", "float32", "float64"])
@pytest.mark.parametrize(("method", "filling"), [("median", 3), ("mode", 1)])
def test_gaps_in_a_sparse_column_of_any_type_are_filled(stored, method, filling):
    column = pd.Series([1, np.nan, 1, 5, 6], dtype=pd.SparseDtype(stored, np.nan))
    assert D.impute(column, method).tolist() == [1, filling, 1, 5, 6]


def test_a_marker_is_found_in_a_sparse_column_of_float32():
    column = pd.Series([0, -99.9, 2], dtype=pd.SparseDtype("float32", 0))
    assert D.find_outliers(column, "value", -99.9).tolist() == [False, True, False]
