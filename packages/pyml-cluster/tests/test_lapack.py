"""LAPACK's last bits must not depend on the number of threads, at any size."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from pyml_cluster._algebra.lapack import eigenpairs, one_blas_thread
from pyml_cluster._maps.principal import principal_axes


def assert_same_on_any_threads(work, *arguments):
    results = []
    for threads in 1, 3:
        with threadpool_limits(threads, user_api="blas"):
            results.append(work(*arguments))
    assert_array_equal(*results)


def singular_vectors(matrix):
    with one_blas_thread(len(matrix)):
        return np.linalg.svd(matrix).U


@pytest.mark.parametrize("work", [singular_vectors, lambda matrix: eigenpairs(matrix)[1]])
def test_square_matrices(work):
    for size in range(1, 81):
        rows = np.random.default_rng(size).normal(size=(size, size))
        assert_same_on_any_threads(work, rows @ rows.T)


def test_the_principal_axes_of_wide_rows():
    rows = np.random.default_rng(0).normal(size=(8, 200_000))
    assert_same_on_any_threads(principal_axes, rows, 2)
