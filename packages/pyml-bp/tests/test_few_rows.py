"""A few rows take a shorter way through the engine, which must change nothing but the time."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pyml_array import InputError
from pyml_bp import RBM, MLPClassifier, MLPRegressor, Network
from pyml_bp import lumps as L

pytestmark = pytest.mark.filterwarnings("ignore:.*max_iter")

X = np.random.default_rng(0).normal(size=(1200, 5))


def test_any_number_of_rows_gets_the_same_bits_and_the_same_noise():
    x, numbers = L.Input(5), L.Input(1, "number")
    hidden = L.BatchNorm(L.Dense(L.Concat(x, L.Embedding(numbers, 7, 3)), 6))
    net = Network({"plain": L.Softmax(hidden), "noisy": L.SampleBinary(L.Sigmoid(hidden))})
    data = {"x": X, "number": np.arange(len(X)) % 7}
    whole = net.predict(data, seed=3)
    counts = 64, 1, 65, 2, 33
    parts = [net.predict({n: each[:count] for n, each in data.items()}, seed=3) for count in counts]
    for count, part in zip(counts, parts, strict=True):  # so no result was overwritten either
        for name, values in part.items():
            assert_array_equal(values, whole[name][:count])


@pytest.mark.parametrize("form", [np.array, pd.DataFrame])
@pytest.mark.parametrize(
    ("value", "message"),
    [(np.nan, "NaN.* row 2"), (-np.inf, "infinity at row 2"), (1e300, "row 2 is not finite")],
)
def test_a_bad_value_is_named_and_leaves_no_trace(form, value, message):
    model, spoilt = MLPRegressor((4,), max_iter=1, random_state=0).fit(X, X[:, 0]), X[:3].copy()
    spoilt[2, 4] = value
    with pytest.raises(InputError, match=message):
        model.predict(form(spoilt))
    assert_array_equal(model.predict(form(X[:2])), model.predict(X)[:2])


@pytest.mark.parametrize("dtype", [float, object])
def test_gaps_stay_gaps(dtype):
    bits = np.where(X > 1, np.nan, X > 0).astype(dtype)
    model = RBM(3, n_iter=1, random_state=0).fit(bits)
    assert_array_equal(model.reconstruct(bits[:20]), model.reconstruct(bits)[:20])


def test_it_follows_new_weights_and_a_new_scaling():
    model = MLPRegressor((4,), random_state=0)
    for part in X[:100], 50 + X[100:200]:
        model.partial_fit(part, part[:, 0])
        assert_array_equal(model.predict(X[:3]), model.predict(X)[:3])


def test_threads_do_not_get_each_other_s_rows():
    model = MLPRegressor(max_iter=1, random_state=0).fit(X, X[:, 0])
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(model.predict, np.split(X, 400)))
    assert_array_equal(np.concatenate(parts), model.predict(X))


def test_many_rows_get_the_first_of_their_most_probable_classes():
    model = MLPClassifier((8,), max_iter=3, random_state=0).fit(X, X.argmax(axis=1))
    model.coefs_[-1][:, 3] = model.coefs_[-1][:, 1]
    model.intercepts_[-1][3] = model.intercepts_[-1][1]
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))
    assert 1 in model.predict(X)
