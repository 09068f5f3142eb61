from functools import reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

from pyml_array import InputError
from pyml_array.features import Features
from pyml_array.scaling import Scaling


def scaled(training, later=None):
    column = Features(np.reshape(training, (-1, 1)))
    later = column if later is None else Features(np.reshape(later, (-1, 1)))
    return Scaling.of(column).apply(later, np.float32)[:, 0]


def test_pitfall_3_distances_far_from_zero_survive_float32():
    assert_array_equal(scaled(np.float32([20000, 20000.5])), [-1, 1])
    assert_array_equal(scaled([1.7e9, 1.7e9 + 1]), [-1, 1])
    assert_array_equal(scaled(np.int64([1_700_000_000, 1_700_000_001])), [-1, 1])


def test_pitfall_4_the_test_for_a_constant_column_is_relative():
    assert_array_equal(scaled([0.1] * 30), 0)
    assert_allclose(scaled([0.1] * 30, [0.2]), [0.1])
    assert_allclose(scaled([0.3, 0.1 + 0.2]), 0, atol=1e-16)
    assert_allclose(scaled([1e-12, 3e-12]), [-1, 1])


@settings(max_examples=40)
@given(st.integers(20, 3000), st.integers(1, 200), st.integers(1, 7), st.sampled_from([0, 1e9]))
def test_batches_merge_to_scikit_learns_weighted_moments(rows, columns, batches, offset):
    rng = np.random.default_rng(rows)
    values, weights = rng.normal(offset, 3, (rows, columns)), rng.integers(0, 4, rows) * 1.0
    parts = np.array_split(np.arange(rows), batches)
    ours = reduce(Scaling.merged, (Scaling.of(Features(values[p]), weights[p]) for p in parts))
    theirs = StandardScaler().fit(values - offset, sample_weight=weights)
    assert_allclose(ours.mean - offset, theirs.mean_, atol=1e-6)
    assert_allclose(ours.scale, theirs.scale_, rtol=1e-6)


def test_sparse_columns_are_divided_by_their_largest_magnitude():
    matrix = -sparse.random_array((50, 300), density=0.02, format="csr", rng=0)
    expected = MaxAbsScaler().fit(matrix).scale_
    assert_array_equal(Scaling.of(Features(matrix)).scale, expected)
    assert_array_equal(Scaling.of(Features(matrix.toarray()), centred=False).scale, expected)


def test_values_that_overflow_are_named():
    with pytest.raises(InputError, match="column 1 of X is too large"):
        Scaling.of(Features([[0, 1e200], [1, -1e200]]))
