"""Optimizers and mixins inside a plan, against the same on arrays, which pyml-opt's tests check."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pyml_opt as O
from pyml_array import set_threads
from pyml_array.formula import sign
from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_bp.plan import operations
from pyml_opt import SGD, Adam, DiffFunction, minimize, schedules

RNG = np.random.default_rng(0)
X = RNG.normal(size=(45, 6)) * (RNG.random((45, 6)) < 0.2)
DATA = {"x": X, "ids": RNG.integers(-1, 30, (45, 2)), "y": RNG.normal(size=(45, 1))}


@dataclass(frozen=True)
class Lion(O.Optimizer):
    slots = ("mean",)
    beta: float = 0.9

    def rule(self, weight, gradient, step, mean):
        direction = sign(self.beta * mean + (1 - self.beta) * gradient)
        return weight - self.learning_rate * direction, 0.99 * mean + 0.01 * gradient


def network():
    looked_up = L.Embedding(L.Input(2, "ids"), 30, 10, name="e")
    hidden = L.Dense(L.Input(6), 20, name="h", bias=L.Weight(1, 20, name="offset"))
    output = L.Tanh(hidden + looked_up) @ L.Weight(20, 1, name="last")
    loss = L.SquaredDifference(output, L.Input(1, "y"))
    return Network(output, loss, dtype="float64", random_state=0)


def as_function(net):
    def cost_and_gradient(weights, **batch):
        for name, values in weights.items():
            net.weights[name][:] = values
        return net.gradients(batch)

    def uses(weights, x, ids, y):
        rows = {"e.table": np.bincount(ids[ids >= 0], minlength=30), "h.weights": (x != 0).sum(0)}
        return {n: 0 * w + np.reshape(rows.get(n, len(y)), (-1, 1)) for n, w in weights.items()}

    return DiffFunction(cost_and_gradient, True, uses=uses)


UPDATES = {
    "plain": (SGD(0.1), []),
    "decay": (SGD(0.1, 0.5, dampening=0.2, l1=0.01, l2=0.02), []),
    "amsgrad": (Adam(0.01, amsgrad=True, beta_1_decay=0.9), []),
    "adabelief": (O.AdaBelief(), []),
    "adamax": (O.Adamax(), []),
    "padam": (O.Padam(), []),
    "adagrad": (O.Adagrad(), []),
    "adadelta": (O.Adadelta(), []),
    "rmsprop": (O.RMSProp(momentum=0.5, centered=True), []),
    "rprop": (O.RProp(), []),
    "own rule": (Lion(0.01), []),
    "clipped": (SGD(0.1, clip_value=0.2, clip_norm=0.5), []),
    "bounded": (O.Segmented({"e": SGD(), "*": Adam(max_norm=0.5, min_norm=0.4)}), []),
    "scheduled": (SGD(schedules.Cosine(0.1, 9), lambda step: 0.5 if step > 3 else 0.0), []),
    "normalized": (O.NormalizedBatch(SGD(0.02)), []),
    "per weight": (O.PerWeight(Adam(0.01, l2=0.1)), []),
    "per weight batches": (O.PerWeight(SGD(0.02, 0.5), batch_size=3), []),
    "segmented": (O.Segmented({"h": None, "last": SGD(0.1, clip_norm=0.1), "*": Adam()}), []),
    "norms": (SGD(0.1), [O.L1(0.01, every=2), O.L2(schedules.Inverse(0.1, 2), on="last")]),
    "factors": (
        SGD(0.1),
        [O.CosineSim(0.01, on=("e", "last")), O.Perplexity(0.01, factors="columns")],
    ),
    "top": (
        SGD(0.1),
        [O.Top(0.1, 0.05, on="h"), O.Top(0.1, keep=3), O.Top(0.1, keep=4, factors="columns")],
    ),
}


@pytest.mark.parametrize(("stripes", "max_rows"), [(1, None), (2, 7)])
@pytest.mark.parametrize(("optimizer", "mixins"), UPDATES.values(), ids=UPDATES)
def test_a_plan_steps_as_arrays_do(optimizer, mixins, stripes, max_rows, use_stripes):
    options = {"batch_size": 16, "epochs": 3, "shuffle": False, "mixins": mixins}
    net = network()
    expected = minimize(as_function(net), dict(net.weights), optimizer, DATA, **options).x
    use_stripes(stripes)
    net = network().fit(DATA | {"x": sparse.csr_array(X)}, optimizer, max_rows=max_rows, **options)
    for name, values in expected.items():
        assert_allclose(net.weights[name], values, atol=1e-9, err_msg=name)


@pytest.mark.parametrize(("optimizer", "mixins"), UPDATES.values(), ids=UPDATES)
def test_each_update_is_the_same_on_a_gpu(assert_same_on_gpu, optimizer, mixins):
    data = DATA | {"x": sparse.csr_array(X)}
    assert_same_on_gpu(network(), data, optimizer, batch_size=16, epochs=2, mixins=mixins)


def test_biases_are_spared_decay_and_bounds_unless_a_mixin_names_them():
    def bias_after(optimizer, mixins=()):
        output = L.Dense(L.Input(1), 1, name="d")
        net = Network(output, 0 * output)
        net.weights["d.bias"][:] = 2
        return net.fit([1], optimizer, mixins=mixins).weights["d.bias"]

    assert bias_after(SGD(1, l1=0.1, l2=0.1, max_norm=1), [O.L2(0.1)]) == 2
    assert bias_after(SGD(1), [O.L2(0.125, on="*.bias")]) == 1.5


def test_max_norm_bounds_all_the_weights_into_a_unit_and_each_row_of_a_table():
    looked_up = L.Embedding(L.Input(2, "ids"), 30, 10, name="e")
    output = L.Dense([L.Input(6), looked_up], 4, name="h")
    weights = Network(output, output).fit(DATA, SGD(max_norm=0.1), steps=1).weights
    incoming = np.vstack([weights["h.weights"], weights["h.weights2"]])
    assert_allclose(np.linalg.norm(incoming, axis=0), 0.1, rtol=1e-5)
    assert_allclose(np.linalg.norm(weights["e.table"], axis=1), 0.1, rtol=1e-5)


@pytest.mark.cpu
def test_frozen_weights_cost_no_gradient(plans_made):
    frozen = O.Segmented({"last": SGD(), "*": None})
    (plan,) = plans_made(lambda: network().fit(DATA, frozen))
    assert plan.gradient_size == 32
    assert not any(isinstance(each, operations.Scatter) for each in plan.everything)


def test_the_number_of_threads_changes_no_bit_of_any_operation():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=(900, 200)), "ids": rng.integers(999, size=(900, 4))}
    results = []
    for threads in (1, 2, 3, 8):
        set_threads(threads)
        both = L.Concat(L.Input(200), L.Embedding(L.Input(4, "ids"), 999, 20))
        hidden = L.GaussianDropout(L.Max(L.BatchNorm(L.Dense(both, 600)), 2))
        loss = L.LogSoftmax(L.BatchNorm(L.Dense(hidden, 200), batch_size=16), 10)[:, :5]
        optimizer = O.PerWeight(Adam(schedules.Cosine(0.01, 9), clip_norm=1, max_norm=1))
        net = Network(loss, loss, random_state=0)
        net.fit(data, optimizer, batch_size=300, max_rows=128, epochs=3, mixins=[O.Top(keep=5)])
        results.append(np.concatenate([*net.weights.values()], axis=None))
    set_threads(None)
    for result in results[1:]:
        assert_array_equal(result, results[0])
