import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyml_array.jit import kernel
from pyml_array.machine.pointers import advance
from pyml_array.products import SCRATCH_BYTES, Matrix, multiply

GUARD = 12345


@kernel
def in_parts(c, a, b, strides, shape, add, scratch, parts):
    result = Matrix(advance(c, 0), strides[0], strides[1])
    left = Matrix(advance(a, 0), strides[2], strides[3])
    right = Matrix(advance(b, 0), strides[4], strides[5])
    for part in range(parts):
        multiply(result, left, right, shape, add, advance(scratch, 0), part, parts)


def product(c, a, b, flips, pad, add, parts):
    """Multiply copies whose rows are padded with a guard value, and check the guards."""
    stored = [c, a.T if flips[0] else a, b.T if flips[1] else b]
    padded = [np.full((len(m) + 16, m.shape[1] + pad), GUARD, c.dtype) for m in stored]
    strides = ()
    for matrix, room, flip in zip(stored, padded, (False, *flips), strict=True):
        room[: len(matrix), : matrix.shape[1]] = matrix
        strides += (1, room.shape[1]) if flip else (room.shape[1], 1)
    scratch = np.full(SCRATCH_BYTES // c.itemsize + 64, np.nan, c.dtype)
    in_parts(*padded, strides, (*c.shape, len(b)), add, scratch, parts)
    assert_array_equal(padded[0][:, c.shape[1] :], GUARD)
    assert_array_equal(padded[0][len(c) :], GUARD)
    assert np.isnan(scratch[-64:]).all()
    return padded[0][: len(c), : c.shape[1]]


sizes = st.one_of(st.integers(1, 20), st.integers(1, 140), st.integers(500, 600))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@settings(max_examples=150)
@given(
    shape=st.tuples(sizes, sizes, sizes),
    flips=st.tuples(st.booleans(), st.booleans()),
    pad=st.integers(0, 3),
    add=st.booleans(),
    parts=st.integers(2, 12),
)
@example(shape=(1, 5001, 70), flips=(False, False), pad=0, add=False, parts=2)
@example(shape=(1100, 1, 1030), flips=(False, False), pad=0, add=True, parts=3)
def test_matches_numpy_and_any_split_gives_the_same_bits(dtype, shape, flips, pad, add, parts):
    rows, columns, depth = shape
    rng = np.random.default_rng(shape)
    c, a, b = (
        rng.normal(size=size).astype(dtype)
        for size in ((rows, columns), (rows, depth), (depth, columns))
    )
    whole = product(c, a, b, flips, pad, add, 1)
    expected = a.astype(np.float64) @ b + (c if add else 0)
    assert_allclose(whole, expected, atol=8 * depth * np.finfo(dtype).eps)
    assert_array_equal(product(c, a, b, flips, pad, add, parts), whole)
