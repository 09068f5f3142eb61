import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from pyml_array import set_threads
from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_opt import SGD, Monitor, counters


def while_training(build, x):
    lump = build(L.Input(x.shape[1]))
    seen = Monitor(counters.Concatenation(), "output")
    net = Network(lump, lump * L.Weight(1, 1), random_state=0)
    net.fit(x, SGD(0), shuffle=False, monitors=seen)
    return seen.counter.value


@pytest.mark.parametrize("size", [1, 40])
def test_dropout_zeroes_its_share_and_keeps_the_mean(size):
    values = while_training(lambda x: L.Dropout(x, 0.25), np.ones((40_000 // size, size)))
    assert_allclose(np.unique(values), [0, 4 / 3])
    assert np.mean(values == 0) == pytest.approx(0.25, abs=0.01)


def test_dropout_draws_anew_for_each_step_and_layer():
    x = L.Input(50) * L.Weight(1, 50, initial=1.0)
    net = Network(x, L.SquaredDifference(L.Dropout(x), L.Dropout(x)), random_state=0)
    curve = net.fit(np.ones((1, 50)), SGD(0), epochs=30).loss_curve_
    assert len(set(curve)) > 5
    assert np.mean(curve) == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize(
    ("build", "mean", "variance"),
    [
        (lambda x: L.GaussianDropout(x, 0.2), 1, 0.25),
        (lambda x: x * L.GaussianRandom(40, -2, 9), -2, 9),
    ],
)
def test_gaussian_noise_is_normal_and_independent(build, mean, variance):
    values = while_training(build, np.ones((2500, 40)))
    assert stats.kstest(values.ravel(), stats.norm(mean, variance**0.5).cdf).pvalue > 0.001
    assert abs(np.corrcoef(values.T) - np.eye(40)).max() < 0.1
    assert abs(np.corrcoef(values[1:].ravel(), values[:-1].ravel())[0, 1]) < 0.02


def test_alpha_dropout_has_pytorch_s_two_outcomes(torch):
    values = while_training(lambda x: L.AlphaDropout(x, 0.2), np.full((1000, 40), 0.7))
    theirs = torch.nn.functional.alpha_dropout(torch.full((1000,), 0.7), 0.2, training=True)
    assert_allclose(np.unique(values), theirs.unique(), rtol=1e-5)
    assert np.mean(values < 0) == pytest.approx(0.2, abs=0.01)


def test_binary_samples_follow_their_probabilities_and_a_seed():
    net, x = Network(L.SampleBinary(L.Input(4))), np.tile([0, 0.1, 0.8, 1], (20_000, 1))
    assert_allclose(net.predict(x).mean(axis=0), x[0], atol=0.01)
    assert (net.predict(x) != net.predict(x)).any()
    assert_array_equal(net.predict(x, seed=1), net.predict(x, seed=1))


def test_a_straight_through_sample_passes_the_gradient():
    for passes in (False, True):
        sample = L.SampleBinary(L.Input(1) * L.Weight(1, 1, name="w"), straight_through=passes)
        assert Network(sample, sample).gradients([3])[1]["w"] == 3 * passes


def test_noise_in_prediction_does_not_repeat_or_depend_on_the_threads():
    x = L.Input(300)
    net = Network(L.Sum(0 * L.Dense(x, 300)) + L.GaussianRandom(2, variance_for_prediction=None))
    results = []
    for threads in (1, 3):
        set_threads(threads)
        results.append(net.predict(np.zeros((9000, 300)), seed=5))
    set_threads(None)
    assert_array_equal(*results)
    assert len(np.unique(results[0], axis=0)) == 9000


def test_a_lump_draws_the_same_noise_alone_as_among_others():
    x, half = L.Input(9), np.full((50, 9), 0.5)
    net = Network({"a": L.SampleBinary(x), "b": L.SampleBinary(x)})
    assert_array_equal(net.predict(half, "b", seed=1), net.predict(half, seed=1)["b"])
