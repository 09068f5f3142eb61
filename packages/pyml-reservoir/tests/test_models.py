"""The classifier, the regressor, the computer, and what all estimators share."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from pyml_array import InputError, load, save, set_threads
from pyml_array.sequences import Sequences
from pyml_data import LogisticRegression, Ridge
from pyml_reservoir import (
    MultiScaleReservoir,
    Reservoir,
    ReservoirClassifier,
    ReservoirComputer,
    ReservoirForecaster,
    ReservoirRegressor,
    ReservoirTask,
)
from pyml_reservoir._blocked_ridge import blocked_ridge
from pyml_reservoir.overlap import window_order


def waves(count, seed, ragged=False, noise=0.3):
    """The period of the second variable is what matters."""
    rng = np.random.default_rng(seed)
    periods, samples = rng.uniform(6, 20, count), []
    for period in periods:
        t = np.arange(rng.integers(40, 90) if ragged else 60) + rng.uniform(0, 20)
        wave = np.sin(2 * np.pi * t / period)
        samples.append(np.column_stack([0 * t, wave]) + rng.normal(0, noise, (len(t), 2)))
    return samples if ragged else np.array(samples), periods


def speeds(periods):
    return np.array(["fast", "medium", "slow"])[np.digitize(periods, [10, 15])]


def tasks_and_targets(periods):
    tasks = [
        ReservoirTask("speed", "categorical"),
        ReservoirTask("period", "regression", sections="spike_traces", readout=Ridge(100.0)),
        ReservoirTask("over", "binary", ["over 9", "over 16"], readout=LogisticRegression()),
    ]
    flags = {"over 9": periods > 9, "over 16": periods > 16}
    return tasks, pd.DataFrame({"speed": speeds(periods), "period": periods, **flags})


@pytest.mark.parametrize("ragged", [False, True])
def test_classes_and_numbers_with_no_tuning(ragged):
    (X, y), (X_test, y_test) = waves(150, 0, ragged), waves(200, 1, ragged)
    classifier = ReservoirClassifier(random_state=0).fit(X, speeds(y))
    assert classifier.score(X_test, speeds(y_test)) > 0.85
    assert ReservoirRegressor(random_state=0).fit(X, y).score(X_test, y_test) > 0.95


def test_one_wild_value_does_not_blind_the_neurons():
    (X, y), (X_test, y_test) = waves(100, 0), waves(100, 1)
    X[3, 7, 1] = 1e9
    assert ReservoirClassifier(random_state=0).fit(X, y > 13).score(X_test, y_test > 13) > 0.85


def test_probabilities_are_calibrated():
    (X, y), (X_test, y_test) = waves(300, 0, noise=1.5), waves(1500, 1, noise=1.5)
    model = ReservoirClassifier(128, random_state=0).fit(X, speeds(y))
    accuracy, chances = model.score(X_test, speeds(y_test)), model.predict_proba(X_test)
    assert 0.45 < accuracy < 0.9
    assert chances.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)
    assert_allclose(chances.sum(axis=1), 1)


def test_the_regressor_finds_a_linear_target_in_any_units():
    X = np.random.default_rng(0).normal(size=(150, 20))
    y = np.column_stack([X[:, 7] * 1e-9, X[:, 3] - X[:, 15] + 1e9])
    model = ReservoirRegressor(64, random_state=0).fit(X[:100] + 1e9, y[:100])
    assert (abs(model.predict(X[100:] + 1e9) - y[100:]).max(axis=0) < [1e-13, 1e-4]).all()


@pytest.mark.parametrize("readout", [LogisticRegression(), LinearSVC(C=0.01)])
def test_a_readout_and_a_reservoir_of_ones_own(readout):
    (X, y), (X_test, y_test) = waves(150, 0), waves(100, 1)
    reservoir = Reservoir(60, sections="spike_traces", retainment=(0, 0.9))
    model = ReservoirClassifier(reservoir=reservoir, readout=readout, random_state=0)
    assert model.fit(X, y > 13).score(X_test, y_test > 13) > 0.8
    assert not hasattr(reservoir, "wiring_")
    assert not hasattr(readout, "coef_")
    with pytest.raises(InputError, match="give n_neurons to that"):
        model.set_params(n_neurons=5).fit(X, y > 13)


def test_another_length_is_refused_unless_it_was_allowed():
    X, y = waves(20, 0)
    with pytest.raises(InputError, match="feeding='var_length'"):
        ReservoirClassifier(16).fit(X, y > 13).predict(X[:, :50])
    assert (
        len(ReservoirClassifier(16, feeding="var_length").fit(X, y > 13).predict(X[:, :50])) == 20
    )


def test_the_computer_takes_targets_in_every_form():
    (X, y), (X_test, y_test) = waves(150, 0), waves(100, 1)
    (tasks, frame), (_, truth) = tasks_and_targets(y), tasks_and_targets(y_test)
    model = ReservoirComputer(tasks, MultiScaleReservoir(128, sections=None), random_state=0)
    errors = model.fit(X, frame).evaluate(X_test, truth[truth.columns[::-1]])
    assert errors["speed"].class_accuracy > 0.8
    assert errors["over"].total_accuracy > 0.9
    predicted, joined = model.predict(X_test), model.outputs(X_test)
    assert np.abs(predicted["period"] - y_test).mean() < 1
    assert_allclose(np.mean(predicted["speed"] == truth.speed), errors["speed"].class_accuracy)
    assert_array_equal(joined[:, :3], model.predict_proba(X_test)["speed"])
    assert_array_equal(joined[:, 4:] > 0.5, predicted["over"])
    as_dict = {"speed": frame.speed, "period": y, "over": frame[["over 16", "over 9"]]}
    for targets in as_dict, frame[frame.columns[::-1]], frame.to_numpy():
        assert_array_equal(model.fit(X, targets).outputs(X_test), joined)


def test_the_computer_on_time_points():
    """Pitfall 18, and booting: the first rows' targets are never seen."""
    series = np.sin(np.arange(401) / 5)
    targets = np.column_stack([series[1:], series[1:] > 0])
    spoilt = np.vstack([np.full((30, 2), [99, 1]), targets[30:200]])
    tasks = [ReservoirTask("next", "regression"), ReservoirTask("up", "binary")]
    model = ReservoirComputer(tasks, Reservoir(30, feeding="time_point", random_state=1))
    whole = model.fit(series[:200], spoilt).outputs(series[200:400])
    assert_allclose(whole[:, 0], targets[200:, 0], atol=0.01)
    assert model.evaluate(series[200:400], targets[200:])["up"].total_accuracy > 0.95
    assert_array_equal(model.outputs(series[200:400]), whole)
    halves = [model.outputs(series[start : start + 100], carry=True) for start in (200, 300)]
    assert_allclose(np.vstack(halves), whole, atol=1e-10)


@pytest.mark.parametrize(
    ("task", "y", "message"),
    [
        (("binary",), [0, 1, 2, 0], "task 't', y must hold 0 or 1, but row 2 has 2"),
        (("binary",), [1, 1, 1, 1], "same in all training rows"),
        (("categorical", 2), [[1, 0], [1, 1], [0, 1], [0, 1]], "row 1 does not"),
        (("categorical", list("abc")), np.eye(3)[[0, 1, 0, 1]], "the class 'c'"),
        (("categorical",), list("aaaa"), "only one class"),
        (("regression", 2), [1, 2, 3, 4], "1 column for 't', which must have 2"),
        (("regression",), {"u": [1, 2, 3, 4]}, "no targets for 't'"),
        (("regression", 1, "inputs"), [1, 2, 3, 4], "no section 'inputs'"),
    ],
)
def test_bad_targets(task, y, message):
    model = ReservoirComputer([ReservoirTask("t", *task)], MultiScaleReservoir(8))
    with pytest.raises(InputError, match=message):
        model.fit(waves(4, 0)[0], y)


def fitted_models():
    X, y = waves(70, 0)
    series = X.reshape(-1, 2)
    points = Reservoir(120, feeding="time_point", max_delay=2, max_input_delay=3, random_state=0)
    tasks, frame = tasks_and_targets(y)
    computer = ReservoirComputer(tasks, MultiScaleReservoir(32, sections=None), random_state=0)
    return [
        (points.fit(series), lambda model: model.transform(series[:9])),
        (ReservoirClassifier(random_state=0).fit(X, speeds(y)), lambda m: m.predict_proba(X)),
        (ReservoirRegressor(32, random_state=0).fit(X, y), lambda model: model.predict(X)),
        (computer.fit(X, frame), lambda model: model.outputs(X)),
        (ReservoirForecaster(horizon=3, random_state=0).fit(series), lambda m: m.forecast(9)),
    ]


def test_saving_and_threads_change_no_bit(tmp_path, two_threads):
    models = fitted_models()
    set_threads(1)
    for (model, answer), (alone, _) in zip(models, fitted_models(), strict=True):
        save(model, tmp_path / "model")
        for twin in load(tmp_path / "model"), alone:
            assert_array_equal(answer(twin), answer(model))


@pytest.mark.parametrize("field", ["input_sources", "input_delays", "shifts", "delays"])
@pytest.mark.parametrize("value", [-1, 2**40])
def test_a_file_with_wild_indices_is_refused(field, value, tmp_path):
    model = Reservoir(10).fit(waves(4, 0)[0])
    getattr(model.wiring_, field).flat[0] = value
    save(model, tmp_path / "model")
    with pytest.raises(InputError, match="inconsistent"):
        load(tmp_path / "model")


def test_a_file_whose_parts_do_not_fit_is_refused(tmp_path):
    model = ReservoirForecaster(20).fit(np.arange(50) % 7)
    state = replace(model.state_.state, traces=np.zeros(3))
    model.state_ = replace(model.state_, state=state)
    save(model, tmp_path / "model")
    with pytest.raises(InputError, match="traces must have shape"):
        load(tmp_path / "model")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [Reservoir(10), MultiScaleReservoir(10), ReservoirClassifier(32), ReservoirRegressor(16)],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_checks(model):
    check_estimator(model)


@pytest.mark.parametrize(("seed", "width"), [(0, 15), (2, 15), (2, 50)])
def test_windows_of_a_walk_are_predicted_as_well_as_by_its_last_value(seed, width):
    walk = np.random.default_rng(seed).normal(size=1500).cumsum()
    X, y = sliding_window_view(walk, width)[:-1], walk[width:]
    misses = ReservoirRegressor(64, random_state=0).fit(X[:1000], y[:1000]).predict(X[1000:])
    assert np.mean((misses - y[1000:]) ** 2) < 1.2 * np.mean((X[1000:, -1] - y[1000:]) ** 2)


@pytest.mark.parametrize("is_scaled", [False, True])
def test_windows_of_noise_teach_nothing(is_scaled):
    noise = np.random.default_rng(0).normal(size=2000)
    X, y = sliding_window_view(noise, 50)[:-20], sliding_window_view(noise[50:], 20).mean(axis=1)
    if is_scaled:
        X = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    regressor = ReservoirRegressor(128, random_state=0).fit(X[:500], y[:500])
    assert regressor.score(X[600:], y[600:]) > -0.15
    classifier = ReservoirClassifier(128, random_state=0).fit(X[:500], y[:500] > 0)
    assert classifier.predict_proba(X[600:]).max(axis=1).mean() < 0.6


def test_copies_of_rows_give_no_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 60)), rng.integers(2, size=100)
    for rows in np.tile(np.arange(100), 2), rng.integers(100, size=200):
        model = ReservoirClassifier(128, random_state=0).fit(X[rows], y[rows])
        assert model.predict_proba(X[100:]).max(axis=1).mean() < 0.62


@pytest.mark.parametrize("columns", [3, 60])
@pytest.mark.parametrize("blocks", [[(slice(10, 20), slice(7, 23))], None])
def test_rows_are_left_out_as_by_refitting(columns, blocks):
    rng = np.random.default_rng(0)
    X, Y, weights = rng.normal(size=(40, columns)), rng.normal(size=(40, 2)), rng.uniform(1, 3, 40)
    coef, intercept, left_out = blocked_ridge(X.copy(), Y, weights, np.array([2.0]), blocks)
    assert_allclose(X @ coef + intercept, Ridge(2.0).fit(X, Y, weights).predict(X))
    tested, out = blocks[0] if blocks else [slice(5, 6)] * 2
    rest = np.delete(np.arange(40), out)
    refit = Ridge(2.0).fit(X[rest], Y[rest], weights[rest])
    assert_allclose(left_out[tested], refit.predict(X[tested]))


def test_swapped_axes_are_pointed_out():
    X, y = waves(20, 0)
    with pytest.warns(UserWarning, match="swapaxes"):
        ReservoirClassifier(16).fit(X[:, np.newaxis, :, 1], y > 13)


def test_windows_of_one_recording_for_each_class():
    rng, t = np.random.default_rng(0), np.arange(700)
    series = [np.sin(t / (1.25**k)) + rng.normal(0, 0.3, 700) for k in range(10)]
    X = sliding_window_view(series, 40, axis=1)[:, ::5]
    model = ReservoirClassifier(128, random_state=0)
    model.fit(np.vstack(X[:, :80]), np.repeat(np.arange(10), 80))
    tested, truth = np.vstack(X[:, -40:]), np.repeat(np.arange(10), 40)
    accuracy = model.score(tested, truth)
    assert accuracy > 0.65
    assert model.predict_proba(tested).max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


def test_chance_is_no_overlap():
    rng = np.random.default_rng(0)
    for X in (
        rng.integers(2, size=(50, 30)),
        waves(50, 0, noise=0)[0],
        rng.random((50, 30)).cumsum(1),
        rng.integers(2, size=(3000, 12)),
        rng.random((2000, 60)) < 0.03,
    ):
        assert window_order(Sequences(X), np.arange(len(X)))[1] == 0


@pytest.mark.parametrize("stride", [1, 7, 15])
@pytest.mark.parametrize("form", ["plain", "scaled", "ragged", "offset"])
def test_shuffled_windows_are_put_back_in_order(stride, form):
    rng = np.random.default_rng(stride)
    series = np.column_stack([np.ones(1500), rng.normal(size=1500).cumsum()])
    starts = rng.permutation(np.arange(0, 1450, stride))
    X = [series[at : at + 32 + (at % 9) * (form == "ragged")] for at in starts]
    if form == "scaled":
        X = [((each - each.mean()) / each[:, 1].std()).round(4) for each in X]
    X = np.array(X) + 1e9 if form == "offset" else X
    order, shift = window_order(Sequences(X), np.arange(len(X)))
    assert shift == stride
    assert_array_equal(starts[order], np.sort(starts))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("form", ["shuffled windows", "time points"])
def test_related_rows_of_noise_do_no_worse_than_their_mean(seed, form):
    rng = np.random.default_rng(seed)
    noise, model = rng.normal(size=2000), ReservoirRegressor(64, random_state=0)
    X, y = sliding_window_view(noise, 50)[:-20], sliding_window_view(noise[50:], 20).mean(axis=1)
    rows = rng.permutation(660)[:500]
    if form == "time points":
        reservoir = Reservoir(100, feeding="time_point", retainment=0.8, boot=0)
        model = ReservoirRegressor(reservoir=reservoir, random_state=0)
        X, rows = X.mean(axis=1), np.arange(800)
    misses = model.fit(X[rows], y[rows]).predict(X[800:]) - y[800:]
    assert np.mean(misses**2) < 1.1 * np.mean((y[rows].mean() - y[800:]) ** 2)
