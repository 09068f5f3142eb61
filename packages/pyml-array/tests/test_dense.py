import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from pyml_array import InputError
from pyml_array.features import Features


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("rows", [30, 40_000])
def test_any_input_becomes_checked_rows_in_c_order(form, rows):
    X = np.random.default_rng(0).random((rows, 5))
    table = Features(form(X)).dense()
    assert table.flags.c_contiguous
    assert_array_equal(table, X)
    X[7, 2] = np.nan
    with pytest.raises(InputError, match=r"NaN .* row 7"):
        Features(form(X)).dense()


def test_the_callers_array_serves_unless_a_copy_or_another_type_is_wanted():
    X = np.ones((4, 2), np.float32)
    assert Features(X).dense() is X
    assert not np.shares_memory(Features(X).dense(copy=True), X)
    assert Features(X).dense(np.float64).dtype == np.float64


def test_sparse_input_is_tidied_in_a_copy():
    given = sparse.csr_array(([1, 2, 0], [1, 1, 0], [0, 2, 3]), shape=(2, 2))
    whole = Features(given).whole()
    assert (whole.data.tolist(), whole.indices.tolist(), given.nnz) == ([3.0], [1], 3)
