from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from pyml_array import InputError
from pyml_array.checks import as_weights, match_columns
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.targets import as_labels, as_targets, class_codes, distinct

TABLE = np.arange(12).reshape(4, 3)


def whole(values, **options):
    return np.vstack(Features(values, **options).map_blocks(lambda start, block: block))


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.ma.array,
        lambda t: t.astype(">f8"),
        lambda t: t.astype(np.uint8),
        lambda t: t.astype(np.float16),
        lambda t: t.astype(object),
        lambda t: np.repeat(t, 2, axis=1)[:, ::2],
        pd.DataFrame,
        lambda t: pd.DataFrame(t).convert_dtypes(),
        pl.DataFrame,
        sparse.coo_matrix,
        sparse.csc_array,
        sparse.lil_matrix,
    ],
)
def test_every_container_gives_the_same_rows(convert):
    assert_array_equal(whole(convert(TABLE)), TABLE)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1, 2], [3]], "rows of equal length"),
        ([1, 2, 3], r"shape \(3,\)"),
        (None, r"shape \(\)"),
        (np.empty((0, 2)), "0 sample"),
        ([[1, 2], [3, np.nan]], "NaN .* at row 1, column 1"),
        ([[1, None]], "NaN .* at row 0, column 1"),
        ([[1, 10**400]], "row 0, column 1"),
        ([[1j]], "Complex"),
        (np.ma.masked_equal(TABLE, 4), "masked"),
        (sparse.csr_array([[0, 0], [0, np.inf]]), "infinity at row 1, column 1"),
        (pd.DataFrame({"km": [1, 2], "fuel": [3, "Diesel"]}), "row 1, column 'fuel' is 'Diesel'"),
        (pd.DataFrame({"a": [1, 2], "b": pd.array([1, None], "Int64")}), "row 1, column 'b'"),
        (pd.DataFrame({"day": pd.to_datetime(["2024-01-31"])}), "must hold numbers"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "unique"),
        (pl.DataFrame({"a": [1.0, None]}), "NaN .* at row 1, column 'a'"),
        (pl.DataFrame({"a": [1.0], "day": [date(2024, 1, 31)]}), "column 'day' is Date"),
        (pl.LazyFrame({"a": [1.0]}), "can't be used as a data frame"),
    ],
)
@pytest.mark.filterwarnings("ignore:Determining the column names")
def test_bad_tables_are_named(values, message):
    with pytest.raises(InputError, match=message):
        whole(values)


def test_an_error_in_a_later_block_gives_the_first_true_row():
    values = np.zeros((400_000, 2))
    values[[200_001, 399_999], 1] = np.inf
    with pytest.raises(InputError, match="row 200001, column 1"):
        whole(values)


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
@pytest.mark.parametrize("index", [-1, 10**6])
def test_sparse_indices_out_of_range_are_refused(layout, index):
    matrix = layout(np.eye(3))
    (matrix.col if matrix.format == "coo" else matrix.indices)[1] = index
    with pytest.raises(InputError, match="not a valid sparse matrix"):
        Features(matrix)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_are_matched_by_name(frame):
    later = frame({"rooms": [3], "note": ["nice"], " AREA": [70.5]})
    assert_array_equal(whole(later, columns=["area", "rooms"]), [[70.5, 3]])
    with pytest.raises(InputError, match=r"'room' is missing\. Did you mean 'rooms'"):
        Features(later, columns=["area", "room"])


def test_names_that_differ_in_case_never_stand_in_for_each_other():
    assert match_columns(["a", "A"], ["A", "a"]) == [1, 0]
    with pytest.raises(InputError, match="'a' is missing"):
        match_columns(["a", "A"], ["A"])
    with pytest.raises(InputError, match="could be 'AB', 'Ab'"):
        match_columns(["ab"], ["AB", "Ab"])


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([0.5, 1.0], "continuous"),
        ([1.0, np.nan], "NaN .* at row 1"),
        ([1, "a"], "all text or all numbers"),
        (["a", np.nan], "row 1 is nan"),
        (pd.Series(["a", None]), "row 1 is"),
        ([1, 2, 3], r"shape \(3,\), but it must have shape \(2,\)"),
        ([[1, 2], [0, 1]], "0/1 flags"),
    ],
)
def test_bad_labels_are_named(y, message):
    with pytest.raises(InputError, match=message):
        as_labels(y, 2)


@pytest.mark.parametrize("labels", [["b", "a", "b"], pd.Series(["b", "a", "b"]), [7, -1, 7]])
def test_labels_are_coded_in_sorted_order(labels):
    labels = as_labels(labels, 3)
    assert class_codes(labels, distinct(labels)).tolist() == [1, 0, 1]
    with pytest.raises(InputError, match="not among the classes"):
        class_codes(labels, distinct(labels)[:1])


def test_text_is_no_regression_target():
    with pytest.raises(InputError, match="row 1 is 'dear'"):
        as_targets([1, "dear"], 2)


@pytest.mark.parametrize("weights", [[1, -1], [0, 0], [1], [1, np.nan], [1e308, 1e308]])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        as_weights(weights, 2)


def test_a_job_past_the_memory_is_refused_with_its_size():
    with pytest.raises(InputError, match=r"the job needs 1,048,576\.0 GiB .* Split it"):
        require_memory(2**50, "the job", "Split it.")
