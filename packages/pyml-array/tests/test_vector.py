import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from pyml_array import formula as f
from pyml_array.elementwise import Assignment
from pyml_array.jit import kernel
from pyml_array.machine.vector import (
    first,
    lanes,
    largest,
    load,
    native,
    splat,
    store,
    total,
    traced,
)

DTYPES = [np.float32, np.float64]
REFERENCES = {
    f.exp: np.exp,
    f.log: np.log,
    f.tanh: np.tanh,
    f.sigmoid: special.expit,
    f.softplus: lambda x: np.logaddexp(x, 0),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("function", REFERENCES, ids=lambda function: function.__name__)
def test_elementary_functions_are_accurate_over_the_whole_range(function, dtype):
    @kernel
    def apply(x, by_vector, by_scalar):
        kind = native(x)
        for i in range(0, len(x), lanes(kind)):
            store(by_vector, i, function(load(kind, x, i, len(x) - i)), len(x) - i)
        for i in range(len(x)):
            by_scalar[i] = function(x[i])

    info = np.finfo(dtype)
    sizes = np.geomspace(float(info.smallest_subnormal), float(info.max) / 2, 3000)
    ends = [0, info.max, np.inf, -np.inf, np.nan]
    x = np.concatenate([sizes, -sizes, np.linspace(-760, 760, 20001), np.linspace(0, 2, 999), ends])
    x = x.astype(dtype)
    by_vector, by_scalar = np.empty_like(x), np.empty_like(x)
    apply(x, by_vector, by_scalar)
    with np.errstate(all="ignore"):
        expected = REFERENCES[function](x.astype(np.float64)).astype(dtype)
    assert_allclose(by_vector, expected, rtol=4 * info.eps, atol=info.tiny)
    assert_allclose(by_scalar, expected, rtol=4 * info.eps, atol=info.tiny)


@traced
def leaky(x, slope):
    return f.where(x > 0, x, slope * x)


@kernel
def summarise(x, out):
    kind = native(out)
    sums, peaks = splat(kind, 0.0), splat(kind, -np.inf)
    for i in range(0, len(x), lanes(kind)):
        values = load(kind, x, i, len(x) - i)
        sums += abs(values) / 2
        peaks = f.where(first(kind, len(x) - i) & (values > peaks), values, peaks)
        store(out, i, 1 - leaky(-values, 0.25), len(x) - i)
    return total(sums), largest(peaks)


@pytest.mark.parametrize(("source", "target"), [DTYPES, DTYPES[::-1]])
def test_operators_reductions_and_ragged_ends(source, target):
    for size in range(1, 40):
        x = np.random.default_rng(size).normal(-1, 1, size).astype(source)
        out = np.full(size + 20, 99, target)
        assert_allclose(summarise(x, out), (np.abs(x).sum() / 2, x.max()), rtol=1e-5)
        assert_allclose(out[:size], 1 + np.where(x < 0, x, x / 4), atol=1e-6)
        assert_array_equal(out[size:], 99)


def test_a_formula_keeps_float32_despite_its_literals():
    compiled = kernel(lambda x: leaky(x, 0.1))
    assert compiled(np.float32(-3)) == np.float32(-3) * np.float32(0.1)
    assert str(compiled.nopython_signatures[0].return_type) == "float32"


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("function", "reference"), [(f.sin, np.sin), (f.cos, np.cos)])
def test_waves_are_accurate_and_stay_in_range(function, reference, dtype):
    x = np.concatenate([np.linspace(-2e4, 2e4, 50_001), np.geomspace(1e-30, 1e30, 999)]).astype(
        dtype
    )
    y = np.empty_like(x)
    Assignment([[y]], [[function(f.leaf("x"))]], {f.leaf("x"): x}, [])([], {})
    near, eps = abs(x) <= 2e4, np.finfo(dtype).eps
    assert_allclose(y[near], reference(x[near].astype(np.float64)), atol=2 * eps)
    assert abs(y).max() <= 1 + 2 * eps
