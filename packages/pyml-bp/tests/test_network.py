import copy

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml_array import InputError
from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_bp.plan import operations
from pyml_bp.plan.lowering import Job, lower
from pyml_opt import SGD, Adam


def regression(inputs=1, outputs=1):
    line = L.Input(inputs) @ L.Weight(inputs, outputs, initial=1.0, name="w")
    return Network(line, L.SquaredDifference(line, L.Input(outputs, "y")))


def test_pitfall_9_a_target_is_never_broadcast():
    assert regression().gradients({"x": [[2], [4], [9]], "y": [2, 4, 9]})[0] == 0
    with pytest.raises(InputError, match=r"shape \(3,\), but it must be \(rows, 3\)"):
        regression(outputs=3).gradients({"x": [[2], [4], [9]], "y": [2, 4, 9]})
    with pytest.raises(InputError, match=r"\(3, 1\).*\(2, 1\)"):
        regression().gradients({"x": [[2], [4], [9]], "y": [2, 4]})
    with pytest.raises(InputError, match=r"'x' \(batch, 3\).*'y' \(batch, 1\)"):
        L.SquaredDifference(L.Input(3), L.Input(1, "y"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: L.Input(3) + L.Input(2, "z"), r"'x' \(batch, 3\) with Input 'z' \(batch, 2\)"),
        (lambda: L.Input(3) @ L.Weight(2, 2), r"\(batch, 3\) by Weight \(2, 2\)"),
        (lambda: L.Input(3) + L.Weight(2, 3), "element by element"),
        (lambda: L.Dense(np.ones((2, 2)), 3), "expected a lump"),
        (lambda: L.Elementwise(lambda x: x > 0, L.Input(1)), "must give a number"),
        (lambda: L.Dropout(L.Input(3), 1), "dropout rate"),
        (lambda: Network(L.Weight(2, 2)), "depends on no Input"),
        (lambda: Network(L.Input(2) + L.Input(2)), "two Input lumps are named 'x'"),
        (lambda: Network(L.Dense(L.Input(10**6), 10**6)), "GiB of memory"),
        (lambda: Network(L.Input(2)).fit([[1, 2]]), "no loss"),
        (lambda: regression().fit([[1]]), "a dict with the inputs 'x', 'y'"),
        (lambda: regression().fit({"x": [1], "Y": [1]}), "Did you mean 'Y'"),
        (lambda: regression().predict([[1e300]]), "row 0 is not finite"),
        (lambda: Network(L.Tanh(L.Input(2))).predict(sparse.eye_array(2)), "'x' is sparse"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize("label", [-1, 3, 0.5])
def test_class_numbers_are_checked(label):
    logits = L.Dense(L.Input(1), 3)
    net = Network(logits, L.SoftmaxCrossEntropy(logits, L.Input(1, "y")))
    with pytest.raises(InputError, match="from 0 to 2, but row 1"):
        net.fit({"x": [0, 1], "y": [2, label]})


def test_divergence_names_step_and_rate_and_is_undone():
    net = regression()
    with pytest.raises(InputError, match=r"diverged at step \d+, with a learning rate of 100"):
        net.fit({"x": [1, 2], "y": [5, 10]}, SGD(100), epochs=100)
    assert net.weights["w"] == 1


@pytest.mark.parametrize("size", [1, 40])
def test_dropout_zeroes_its_share_and_keeps_the_mean(size):
    dropped = L.Dropout(L.Input(size), 0.25)
    scaled = dropped * L.Weight(1, size, initial=1.0)
    ones = np.ones((40_000 // size, size))
    net = Network(scaled, scaled)
    costs = [net.gradients(ones, dropout_seed=seed)[0] / size for seed in range(3)]
    assert len(set(costs)) == 3
    assert_allclose(costs, 1, atol=0.015)
    # Kept values are 4/3, so the mean square is 4/3 only at the right rate.
    squares = Network(scaled, scaled * scaled).gradients(ones, dropout_seed=0)[0] / size
    assert squares == pytest.approx(4 / 3, abs=0.02)
    assert_array_equal(net.predict(ones), ones)


def test_dropout_draws_anew_for_each_step_and_layer():
    x = L.Input(50) * L.Weight(1, 50, initial=1.0)
    net = Network(x, L.SquaredDifference(L.Dropout(x), L.Dropout(x)), random_state=0)
    curve = net.fit(np.ones((1, 50)), SGD(0), epochs=30).loss_curve_
    assert len(set(curve)) > 5
    assert np.mean(curve) == pytest.approx(100, rel=0.1)


def test_lowering_fuses_and_drops_what_nobody_reads():
    hidden = L.Dropout(L.Tanh(L.Dense(L.Input(5), 9)))
    loss = L.SoftmaxCrossEntropy(L.Dense(hidden, 3), L.Input(1, "y"))
    job = Job(loss=loss, backward=True, optimizer=Adam(), training=True)
    plan = lower(job, Network(loss, loss)._engine.layout, 32, 1, np.dtype("float32"))
    kinds = [type(operation) for operation in plan.operations + plan.update]
    # Per layer: forward, weight gradient and bias gradient; and one product back to `hidden`.
    assert kinds.count(operations.Product) == 7
    # Per layer: one pass each way. Then the cost, and the updates of weights and of biases.
    assert kinds.count(operations.Map) == 7


def test_a_copy_computes_with_its_own_weights():
    net = regression()
    assert net.predict([3]) == 3
    twin = copy.deepcopy(net)
    twin.weights["w"][:] = 2
    assert (net.predict([3]), twin.predict([3])) == (3, 6)


def test_a_network_that_arrives_read_only_still_trains(tmp_path):
    joblib.dump(regression(), tmp_path / "net")
    net = joblib.load(tmp_path / "net", mmap_mode="r")  # as joblib's workers get a large one
    assert net.fit({"x": [1], "y": [2]}, SGD(0.25)).weights["w"] == 1.5
