import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from pyml_array import InputError
from pyml_array.features import Features
from pyml_cluster._algebra.tables import dense_table


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, pd.DataFrame, sparse.csr_array])
@pytest.mark.parametrize("rows", [30, 40_000])
def test_any_input_becomes_checked_rows_in_c_order(form, rows):
    X = np.random.default_rng(0).random((rows, 5))
    table = dense_table(Features(form(X)))
    assert table.flags.c_contiguous
    assert_array_equal(table, X)
    X[7, 2] = np.nan
    with pytest.raises(InputError, match=r"NaN .* row 7"):
        dense_table(Features(form(X)))
