"""The reservoirs' weights, input forms and state."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml_array import InputError
from pyml_data import Ridge
from pyml_reservoir import MultiScaleReservoir, Reservoir

X = np.random.default_rng(0).normal(size=(6, 20, 3))


@pytest.mark.parametrize("neurons", [2, 30, 101, 240])
@pytest.mark.parametrize("density", [1, 0.01, 0.1, 1.0])
def test_hidden_weights(neurons, density):
    model = Reservoir(neurons, density=density, spectral_radius=0.8, random_state=neurons)
    matrix = model.fit(X).wiring_.matrix()
    count = 1 if isinstance(density, int) else min(max(1, round(density * neurons)), neurons - 1)
    assert set((matrix != 0).sum(axis=0)) == set((matrix != 0).sum(axis=1)) == {count}
    assert not matrix.diagonal().any()
    assert np.ptp(abs(matrix).sum(axis=1)) < 1e-12
    assert abs(np.linalg.eigvals(matrix)).max() == pytest.approx(0.8, rel=1e-7)


def test_input_weights_and_delays():
    options = {"input_density": 12, "max_input_delay": 2, "input_strength": 2}
    wiring = Reservoir(20, density=6, max_delay=9, random_state=0, **options).fit(X).wiring_
    used = wiring.input_weights > 0
    for variable in range(3):
        own = used & (wiring.input_sources == variable)
        assert np.bincount(wiring.input_delays[own]).tolist() == [4, 4, 4]
    undivided = (wiring.input_weights * used.sum(axis=0))[used]
    assert 1 <= undivided.min() < undivided.max() <= 2
    assert wiring.delays.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("kind", [Reservoir, MultiScaleReservoir])
@pytest.mark.parametrize("form", [np.array, list, pd.DataFrame])
def test_both_schemas(kind, form):
    expected = kind(10, random_state=0).fit_transform(X)
    for schema, flat in ("grouped", X), ("var_sequence", X.swapaxes(1, 2)):
        model = kind(10, variables=3, schema=schema, random_state=0)
        assert_array_equal(model.fit_transform(form(flat.reshape(6, -1))), expected)
        assert_array_equal(model.transform(X), expected)


def test_frames_are_matched_by_name():
    frames = [pd.DataFrame(sample, columns=list("abc")) for sample in X]
    wide = pd.DataFrame(X[:, :3, 0], columns=list("abc"))
    for model, given in (Reservoir(10), wide), (Reservoir(3, feeding="time_point"), wide):
        expected = model.fit(given).transform(given)
        assert_array_equal(model.transform(given[list("cab")].assign(note="x")), expected)
    model = Reservoir(10).fit(frames)
    assert_array_equal(model.transform([f[list("cab")] for f in frames]), model.transform(X))
    with pytest.raises(InputError, match="'a' is missing"):
        model.transform([frames[0][list("bc")]])


def test_sections_come_in_a_fixed_order_with_names():
    model = Reservoir(10, sections=["inputs", "activations"]).set_output(transform="pandas")
    names = model.fit_transform(X).columns
    assert (names[0], names[20], len(names)) == ("activations_0", "inputs_0", 80)


def test_hidden_state_moves_only_on_request():
    """Pitfall 18."""
    series = np.sin(np.arange(200) / 5)
    model, twin = (Reservoir(30, feeding="time_point", random_state=1) for _ in range(2))
    assert_array_equal(model.fit(series).wiring_.matrix(), twin.fit(series).wiring_.matrix())
    whole = model.transform(series)
    assert_array_equal(model.transform(series), whole)
    halves = [model.transform(half, carry=True) for half in (series[:100], series[100:])]
    assert_array_equal(np.vstack(halves), whole)
    assert not np.allclose(model.transform(series), whole)
    assert_array_equal(model.reset().transform(series), twin.fit_transform(series))


def test_the_eigenvalue_solver_starts_from_the_seed():
    first, second = (Reservoir(300, random_state=1).fit(X).wiring_ for _ in range(2))
    assert_array_equal(first.weights, second.weights)


@pytest.mark.parametrize("kind", [Reservoir, MultiScaleReservoir])
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1, 1e9)])
def test_units_do_not_matter(kind, scale, offset):
    model = kind(20, sections=("activations", "inputs"), random_state=0)
    expected = model.fit_transform(X)
    moved = model.fit_transform(X * scale + offset)
    assert moved.shape == expected.shape
    assert_allclose(moved[:, :40], expected[:, :40], atol=1e-4)
    assert np.isfinite(model.transform(X * 1e300)).all()


@pytest.mark.parametrize("model", [Reservoir(8), MultiScaleReservoir(8)])
def test_memory_does_not_grow_with_length(model, peak_bytes):
    def peak(length):
        long = np.random.default_rng(0).normal(size=(4, length))
        return peak_bytes(lambda: model.fit(long))

    peak(10)
    assert peak(1_000_000) < 1.5 * peak(140_000) < 16e6


def test_the_recurrence_remembers_and_computes():
    rng = np.random.default_rng(0)
    u, narma = rng.uniform(0, 0.5, 4000), np.zeros(4001)
    for t in range(9, 4000):
        feedback = narma[t] * (0.3 + 0.05 * narma[t - 9 : t + 1].sum())
        narma[t + 1] = feedback + 1.5 * u[t - 9] * u[t] + 0.1
    targets = np.column_stack([narma[1:], np.roll(u, 15)])

    def unexplained(radius):
        options = {"spectral_radius": radius, "input_strength": 0.05, "random_state": 0}
        states = Reservoir(100, feeding="time_point", sections="activations", **options)
        table = states.fit_transform(u)
        predicted = Ridge(1e-9).fit(table[100:3000], targets[100:3000]).predict(table[3000:])
        return np.mean((predicted - targets[3000:]) ** 2, axis=0) / targets[3000:].var(axis=0)

    assert (unexplained(0.9) < [0.15, 0.05]).all()
    assert (unexplained(0.0) > 0.6).all()


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"density": 0}, X, "density must be"),
        ({"density": 2.5}, X, "counts neurons"),
        ({"density": 10}, X, "at most 9"),
        ({"retainment": 1}, X, "retainment must be"),
        ({"activation": "relu"}, X, "activation must be"),
        ({"sections": []}, X, "sections must name"),
        ({"sections": "inputs"}, [X[0], X[1, :5]], "one length"),
        ({"feeding": "const_length"}, [X[0], X[1, :5]], "sample 1 has 5 steps, not 20"),
        ({"feeding": "time_point"}, X[0, :11], "after 10 that boot"),
        ({"feeding": "time_point"}, X, "rows and columns"),
        ({"variables": 7}, X[:, :, 0], "20 values, which is no whole number of steps of 7"),
        ({"variables": 2}, X, "has 3 variables, but it must have 2"),
        ({}, X[:1], "1 sample"),
        ({}, np.ones((3, 9)), "no predictor varies"),
        ({}, np.where(np.arange(20) == 7, np.nan, X[:, :, 0]), "sample 0, contains NaN .* row 7"),
        ({"n_neurons": 10**9}, X, "GiB"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(options, given, message):
    model = Reservoir(10).fit(X)
    expected = model.transform(X)
    with pytest.raises(InputError, match=message):
        model.set_params(**options).fit(given)
    assert_array_equal(model.transform(X), expected)
