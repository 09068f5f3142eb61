"""Recurrent networks on a GPU, beyond the graphs that test_graphs compares with the CPU."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyml_array.cuda.arrays import on_gpu, to_host
from pyml_bp import lumps as L
from pyml_opt import SGD
from pyml_rnn import GRU, LSTM, RNN, RNNRegressor, lag, steps

pytestmark = [pytest.mark.filterwarnings("ignore:.*max_iter"), pytest.mark.cpu]
RNG = np.random.default_rng(0)
X = [RNG.normal(size=(n, 3)) for n in RNG.integers(1, 12, 21)]


def network(ends=True):
    x = steps.Input(3)
    top = GRU([LSTM(x, 5, peepholes=True), lag(x, 3, initial=1)], 4)
    return RNN(top, [top**2, *[L.Sine(top.final)] * ends], dtype="float64", random_state=0)


@pytest.mark.parametrize("x", [X, RNG.normal(size=(21, 5, 3))], ids=["ragged", "even"])
@pytest.mark.parametrize("limits", [["_FEW_IN_A_LOOP"], ["_FEW_IN_A_LOOP", "_WORTH_BLAS"]])
def test_large_cells_take_launches_for_each_step(assert_same_on_gpu, monkeypatch, limits, x):
    for name in ("_FEW_WEIGHTS", *limits):
        monkeypatch.setattr(f"pyml_bp.cuda.sharing.{name}", 0)
    assert_same_on_gpu(network(), x, SGD(0.1), batch_size=4)


def test_a_block_takes_several_sequences_of_a_large_batch(assert_same_on_gpu):
    assert_same_on_gpu(network(), X * 30, SGD(0.1), batch_size=600)


@pytest.mark.parametrize("ends", [False, True])
def test_truncated_training_agrees(assert_same_on_gpu, ends):
    assert_same_on_gpu(network(ends), X, SGD(0.1), batch_size=8, truncate=4)


def test_steps_and_data_that_do_not_fit_stay_on_the_host(assert_same_on_gpu, gpu, monkeypatch):
    monkeypatch.setattr(gpu, "has_room", lambda size: False)
    monkeypatch.setattr("pyml_bp.cuda.supply._SLICE_BYTES", 1500)
    assert_same_on_gpu(network(), X, SGD(0.1), batch_size=4)


def test_a_long_unfolding_needs_little_of_the_gpu(assert_same_on_gpu, limit_gpu_memory):
    cell = LSTM(steps.Input(1), 16)
    net = RNN(cell.final, cell.final**2, dtype="float64", random_state=0)
    limit_gpu_memory(2**22)  # its steps take 11 MiB
    assert_same_on_gpu(net, RNG.normal(size=(2, 2048)), SGD(0.1))


def test_long_sequences_are_predicted_in_pieces(gpu):
    net, x = RNN(GRU(steps.Input(1), 2), dtype="float64"), [RNG.normal(size=n) for n in (2100, 3)]
    expected = np.concatenate(net.predict(x))
    net.device = "cuda"
    assert_allclose(np.concatenate(net.predict(x)), expected, atol=1e-12)


def test_an_estimator_gives_arrays_where_it_got_them(gpu):
    y, options = [each.sum(axis=1) for each in X], {"max_iter": 2, "random_state": 0}
    x = [gpu.array(each) for each in X]
    model = RNNRegressor("gru", 4, per_step=True, device="cuda", **options)
    model.fit(x, [gpu.array(each) for each in y])
    on_cpu = RNNRegressor("gru", 4, per_step=True, device="cpu", **options).fit(X, y)
    first = model.predict(x)[0]
    assert on_gpu(first)
    assert_allclose(to_host(first), on_cpu.predict(X)[0], atol=1e-5)
    assert model.score(x, y) == pytest.approx(on_cpu.score(X, y), abs=1e-5)
