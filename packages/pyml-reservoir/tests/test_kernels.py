"""The kernels against a plain loop of the documented formulas."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml_reservoir import MultiScaleReservoir, Reservoir, _patterns, _stream

FUNCTIONS = {"tanh": np.tanh, "elliot": lambda x: x / (1 + abs(x)), "sine": np.sin}
OPTIONS = [
    {},
    {"activation": "elliot"},
    {"activation": "sine"},
    {"density": 1},
    {"density": 1.0, "input_density": 1.0},
    {"density": 5, "max_delay": 3},
    {"input_density": 9, "max_input_delay": 50},
    {"retainment": 0.6},
    {"retainment": (0.1, 0.9), "bias": 1.0},
    {"spectral_radius": 0.0},
    {"spectral_radius": 1.1, "input_strength": 4},
    {"spike_threshold": 0.2},
]


def plain_run(wiring, u):
    """Return each step's activations and spike powers."""
    neurons = np.arange(wiring.neurons)
    a, powers = np.zeros((len(u) + 1, wiring.neurons)), []  # a[t] is the state before step t
    for t in range(len(u)):
        read = u[np.maximum(t - wiring.input_delays, 0), wiring.input_sources]
        read = read * (wiring.holds_first | (t >= wiring.input_delays))
        x = wiring.bias + (wiring.input_weights * read).sum(axis=0)
        for shift, delay, weights in zip(wiring.shifts, wiring.delays, wiring.weights, strict=True):
            x = x + weights * a[max(t - delay, 0), neurons - shift]
        r, theta = wiring.retainment, wiring.threshold
        a[t + 1] = r * a[t] + (1 - r) * FUNCTIONS[wiring.activation](x)
        rise = a[t + 1] - a[t]
        power = (1 + np.log(np.maximum(rise, theta) / theta)) / (1 + np.log(1 / theta))
        powers.append(np.minimum(1, power) * (rise >= theta))
    return a[1:], np.array(powers)


def plain_patterns(wiring, samples, root=False):
    steps, rows = np.concatenate(samples), []
    for sample in samples:
        u = (sample - steps.mean(axis=0)) / steps.std(axis=0)
        runs = plain_run(wiring, u[::-1]), plain_run(wiring, u)
        a = np.concatenate([a[-1] for a, _ in runs])
        traces = np.concatenate([powers.mean(axis=0) for _, powers in runs])
        rows.append(np.concatenate([a, a * abs(a), np.sqrt(traces) if root else traces]))
    return np.array(rows)


def walks(lengths, variables=2, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(length, variables)).cumsum(axis=0) for length in lengths]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_ragged_patterns(options):
    samples = walks([1, 30, 7, 7, 2, 19, 25, 12, 3, 28, 11])
    model = Reservoir(21, random_state=0, **options)
    table = model.fit_transform(samples)
    assert_allclose(table, plain_patterns(model.wiring_, samples)[:, model.kept_], atol=1e-9)


def test_patterns_of_one_length_end_with_their_raw_input():
    X = np.array(walks([9] * 5))
    model = Reservoir(12, random_state=0)
    table = model.fit_transform(X)
    expected = np.hstack([plain_patterns(model.wiring_, X), X.reshape(5, -1)])
    assert_allclose(table, expected[:, model.kept_], atol=1e-12)
    assert_array_equal(table[:, model.columns("inputs")], X.reshape(5, -1))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_time_points(options, monkeypatch):
    monkeypatch.setattr(_stream, "_CELLS_PER_BLOCK", 7 * 21)
    (X,) = walks([80], 3)
    model = Reservoir(21, feeding="time_point", random_state=0, **options)
    table = np.vstack([model.fit_transform(X[:60]), model.transform(X[60:])])
    a, powers = plain_run(model.wiring_, (X - X[:60].mean(axis=0)) / X[:60].std(axis=0))
    traces = np.zeros((81, 21))
    for t in range(80):
        traces[t + 1] = (1 - 1 / 21) * traces[t] + powers[t]
    assert_allclose(table, np.hstack([a, a * abs(a), traces[1:], X])[:, model.kept_], atol=1e-8)


@pytest.mark.parametrize("lengths", [[140] * 3, [300, 1, 128, 129, 256, 40] * 3])
def test_the_chain_in_both_precisions(lengths):
    samples = walks(lengths)
    model = MultiScaleReservoir(24, feeding="var_length", sections=None, random_state=0)
    single = model.fit_transform(samples)
    expected = plain_patterns(model.wiring_, samples, root=True)[:, model.kept_]
    assert_allclose(model.set_params(dtype="float64").transform(samples), expected, atol=1e-12)
    # Rounding may tip a rise over the threshold, which adds a weak spike.
    assert np.quantile(abs(single - expected), 0.99) < 1e-5
    assert_allclose(single, expected, atol=5e-3)


@pytest.mark.parametrize(
    "model",
    [
        Reservoir(10, density=3, max_delay=2, input_density=10, max_input_delay=9, random_state=0),
        MultiScaleReservoir(10, sections=None, random_state=0),
    ],
)
def test_no_bit_depends_on_the_company_or_on_how_time_is_cut(model, monkeypatch):
    samples = walks(np.random.default_rng(0).integers(1, 600, 40))
    whole = model.fit_transform(samples)
    assert_array_equal(model.transform(samples[5:6]), whole[5:6])
    monkeypatch.setattr(_patterns, "_WORK_PER_CALL", 2000)
    assert_array_equal(model.transform(samples), whole)


@pytest.mark.parametrize("seed", range(12))
def test_random_settings(seed):
    rng = np.random.default_rng(seed)
    neurons, variables = int(rng.integers(2, 40)), int(rng.integers(1, 5))
    model = Reservoir(
        neurons,
        feeding="var_length",
        activation=str(rng.choice(list(FUNCTIONS))),
        density=rng.uniform(0.01, 1),
        input_density=rng.uniform(0.01, 1),
        max_delay=rng.integers(6),
        max_input_delay=rng.integers(30),
        retainment=rng.uniform(0, 0.9),
        random_state=seed,
    )
    samples = walks(rng.integers(2, 25, rng.integers(2, 20)), variables, seed)
    table = model.fit_transform(samples)
    assert_allclose(table, plain_patterns(model.wiring_, samples)[:, model.kept_], atol=1e-9)


@pytest.mark.parametrize("feeding", ["var_length", "time_point"])
def test_the_report(feeding):
    samples = walks([50, 31, 44])
    model = Reservoir(15, feeding=feeding, boot=0, random_state=0)
    X = samples if feeding == "var_length" else samples[0]
    health = model.fit(X).reset().report(X)
    scaled = [(each - model.scaling_.mean) / model.scaling_.scale for each in samples]
    runs = [*scaled, *(u[::-1] for u in scaled)] if feeding == "var_length" else scaled[:1]
    a, powers = map(np.vstack, zip(*(plain_run(model.wiring_, u) for u in runs), strict=True))
    assert health.spike_rate == pytest.approx(np.mean(powers > 0))
    assert health.mean_span == pytest.approx(np.ptp(a, axis=0).mean())
    assert health.negative_use == pytest.approx(np.maximum(-a.min(axis=0), 0).mean())
    assert health.positive_use == pytest.approx(np.maximum(a.max(axis=0), 0).mean())
    assert health.still_neurons == 0


def test_the_report_counts_neurons_that_nothing_reaches():
    X = np.array(walks([20] * 4, 1))
    model = Reservoir(20, input_density=3, spectral_radius=0, sections="activations").fit(X)
    health = model.report(X)
    assert (health.still_neurons, health.dropped_predictors, health.predictors) == (17, 34, 40)
    assert model.transform(X).shape == (4, 6)
    assert "17 of 20" in str(health)
