"""Learning a Gaussian process's prior. test_lumps.py has each lump's value and gradient."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml_array import InputError, load, save
from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_opt import SGD, Adam


def prior(points, variance, length, noise, **options):
    x, y = L.Input(points, "x"), L.Input(points, "y")
    covariances = L.RoughExponential(L.Distances(x), variance, length)
    cost = L.GaussianProcess(0.0, covariances, y, noise)
    return Network(cost, cost, random_state=0, **options)


def data_sets(count, points, variance, length, noise):
    rng = np.random.default_rng(0)
    x = rng.random((count, points))
    gaps = x[:, :, None] - x[:, None]
    covariances = variance * np.exp(-((gaps / length) ** 2) / 2) + noise * np.eye(points)
    y = np.linalg.cholesky(covariances) @ rng.normal(size=(count, points, 1))
    return {"x": x, "y": y[..., 0]}


def weights(*values):
    return [L.Weight(1, 1, initial=value) for value in values]


def test_a_planted_prior_is_learnt_and_serves_other_sizes(tmp_path):
    own = weights(1.0, 1.0, 0.5)
    net = prior(8, *own).fit(data_sets(4000, 8, 2, 0.2, 0.05), Adam(0.02), epochs=5, batch_size=50)
    net.fit(data_sets(4000, 8, 2, 0.2, 0.05), Adam(0.002), epochs=5, batch_size=200)
    assert_allclose([abs(each.values.item()) for each in own], [2, 0.2, 0.05], rtol=0.08)
    larger = data_sets(200, 20, 2, 0.2, 0.05)
    best = prior(20, 2, 0.2, 0.05).evaluate(larger)
    assert prior(20, *own).evaluate(larger) == pytest.approx(best, abs=0.1)
    save(net, tmp_path / "prior")
    some = data_sets(5, 8, 1, 1, 1)
    assert_array_equal(load(tmp_path / "prior").predict(some), net.predict(some))


def test_mgl_s_example_learns_that_the_functions_are_smooth():
    x, (variance, length, bias) = L.Input(5), weights(0.1, 0.1, 0.01)
    covariances = L.RoughExponential(L.Stretch(x, 5) - L.Rep(x, 5), variance, length) + abs(bias)
    cost = L.GaussianProcess(L.Weight(1, 1, initial=0.0), covariances, x, noise=0.01)
    net, points = Network(cost, cost, random_state=0), np.random.default_rng(0).random((50_000, 5))
    before = net.evaluate(points)
    net.fit(points, SGD(0.001, momentum=0.9), epochs=1, batch_size=100)
    assert abs(length.values.item()) > 0.3
    assert net.evaluate(points) < before - 3


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_equal_and_crowded_points_without_noise_have_a_finite_cost(dtype):
    x = np.random.default_rng(0).random((50, 60))
    x[:, 1] = x[:, 0]
    assert np.isfinite(prior(60, 3.0, 1.0, 0.0, dtype=dtype).predict({"x": x, "y": x})).all()


def test_float32_adds_no_jitter_where_none_is_needed():
    data = data_sets(4, 200, 1, 0.2, 1e-4)
    single, double = (
        prior(200, 1.0, 0.2, 1e-4, dtype=t).predict(data) for t in ("float32", "float64")
    )
    assert_allclose(single, double, atol=1)


def test_a_gpu_adds_jitter_to_just_the_rows_that_need_it(gpu):
    data = data_sets(6, 4, 1, 0.05, 0.1)
    data["x"][::2, 1], data["y"][::2, 1] = data["x"][::2, 0], data["y"][::2, 0]
    costs = (
        prior(4, 1.0, 0.05, 0.0, dtype="float64", device=d).predict(data) for d in ("cuda", "cpu")
    )
    assert_allclose(*costs, rtol=1e-6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: L.GaussianProcess(0.0, x, x), "16 covariances"),
        (lambda x: L.GaussianProcess(0.0, L.Distances(x), x, x), "single column"),
        (lambda x: L.RoughExponential(x, roughness=2.5), "roughness"),
        (lambda x: L.Distances(x, 3), "points of 3"),
        (lambda x: L.Ref(x, [0, 4]), "from -1 to 3"),
        (lambda x: L.Ref(x, [0.5]), "whole"),
        (lambda x: Network(L.Ref(x, x)).predict([[0, 1, 2, 4]]), "from -1 to 3"),
        (lambda x: L.Rep(x, 0), "times"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build(L.Input(4))
