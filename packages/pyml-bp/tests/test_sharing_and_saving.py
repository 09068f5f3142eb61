import copy
import gc
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml_array import InputError, load, register, save
from pyml_array.formula import sigmoid, where
from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_opt import SGD, Segmented

X = np.random.default_rng(0).normal(size=(40, 4))


def encoder(seed=0):
    return Network(L.Tanh(L.BatchNorm(L.Dense(L.Input(4), 3, name="code"))), random_state=seed)


def test_networks_on_the_same_lumps_share_their_weights():
    code = L.Dense(L.Input(4), 3, name="code")
    first, loss = Network(code), L.Dense(code, 1) ** 2
    view, before = first.weights["code.weights"], first.predict(X)
    second = Network(code, loss).fit(X, SGD(0.1))
    assert_array_equal(first.predict(X), second.predict(X))
    assert not np.array_equal(first.predict(X), before)
    view[:] = 0
    del first, view
    gc.collect()
    assert not second.weights["code.weights"].any()


def test_a_nested_network_computes_as_it_does_alone_and_trains_in_place():
    inner = encoder()
    distance = L.SquaredDifference(inner(L.Input(4, "a")), inner({"x": L.Input(4, "b")}))
    outer, data = Network(distance, distance), {"a": X, "b": X[::-1]}
    assert outer.weights.keys() == inner.weights.keys()
    before = outer.evaluate(data)
    outer.fit(data, SGD(0.1), epochs=20)
    assert outer.evaluate(data) < before / 2
    assert_allclose(
        outer.predict(data), (inner.predict(X) - inner.predict(X[::-1])) ** 2, atol=1e-6
    )


def test_a_frozen_part_stays_as_it_was():
    inner = encoder()
    before = copy.deepcopy(dict(inner.weights))
    output = L.Dense(inner(L.Input(4)), 1, name="head")
    Network(output, output).fit(X, Segmented({"head": SGD(), "*": None}))
    for name, values in before.items():
        assert_array_equal(inner.weights[name], values)


def test_two_parts_with_equal_names_keep_their_own_weights():
    x, parts = L.Input(4), [encoder(0), encoder(1)]
    net = Network(L.Concat(*(part(x) for part in parts)))
    assert {"code.weights", "code_2.weights"} < net.weights.keys()
    assert_array_equal(net.predict(X), np.hstack([part.predict(X) for part in parts]))


def test_mistakes_in_nesting_are_named():
    with pytest.raises(InputError, match=r"'z' \(batch, 3\) can't stand in for .* \(batch, 4\)"):
        encoder()(L.Input(3, "z"))
    with pytest.raises(InputError, match="shared with a float32 network"):
        Network(encoder()(L.Input(4)), dtype="float64")


def test_undoing_a_divergence_restores_borrowed_weights_too():
    line = L.Dense(L.Input(4), 1)
    before = (owner := Network(line)).predict(X)
    with pytest.raises(InputError, match="diverged"):
        Network(line, line * line).fit(X, SGD(100), epochs=100)
    assert_array_equal(owner.predict(X), before)


def everything():
    x, ids = L.Input(4), L.Input(2, "ids")
    first = L.Dense([x, L.Embedding(ids, 9, 3)], peepholes=x, name="first")
    swish = L.Elementwise(lambda a: where((a > -3) & (a < 9), a * sigmoid(2.5 * a), 0), first)
    tied = L.LeakyReLU(L.BatchNorm(swish, batch_size=4), 0.2) @ first.weights[0].T
    wide = L.Concat(L.AlphaDropout(tied, 0.1), -(encoder()(tied) ** 2), x[:, -1] * np.array([1, 2]))
    logits = L.Max(L.Dense(wide + L.GaussianRandom(9, 0.5), 6, bias=False), 2)
    entropy = L.SoftmaxCrossEntropy(logits, L.Input(1, "y"), class_weights=[1, 2, 3])
    losses = {"classes": entropy, "small": abs(first.bias)}
    return Network({"p": L.Softmax(logits), "w": wide}, losses, random_state=0)


def through_a_file(net, path):
    save(net, path)
    return load(path)


@pytest.mark.parametrize(
    "clone",
    [
        through_a_file,
        lambda net, _: pickle.loads(pickle.dumps(net)),
        lambda net, _: copy.deepcopy(net),
    ],
)
def test_a_saved_or_copied_network_is_whole_and_its_own(clone, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    data = {"x": frame, "ids": np.arange(80).reshape(40, 2) % 9, "y": np.arange(40) % 3}
    net = everything().fit(data)
    twin = clone(net, tmp_path / "net")
    assert str(twin) == str(net)
    reordered = data | {"x": frame[list("dcba")]}
    assert_array_equal(twin.predict(reordered)["p"], net.predict(data)["p"])
    before = net.predict(data)["w"]
    twin.fit(data)
    assert_array_equal(net.predict(data)["w"], before)
    assert_array_equal(net.fit(data).predict(data)["w"], twin.predict(data)["w"])


@pytest.mark.cpu
def test_a_very_deep_network_pickles_and_saves(tmp_path):
    lump = L.Input(4)
    for _ in range(600):
        lump = L.Dense(lump, 4, initial=np.eye(4))
    twin = pickle.loads(pickle.dumps(through_a_file(Network(lump), tmp_path / "net")))
    assert_allclose(twin.predict(X), X, rtol=1e-6)


def test_a_copied_graph_starts_from_the_same_values_and_shares_nothing():
    net = encoder()
    twin = Network(copy.deepcopy(net.output))
    assert_array_equal(twin.predict(X), net.predict(X))
    assert not np.shares_memory(twin.weights["code.weights"], net.weights["code.weights"])


def test_a_lump_of_one_s_own_is_saved_once_registered(tmp_path):
    class Scaled(L.Elementwise):
        def __init__(self, x, factor):
            super().__init__(lambda x: factor * x, x)

    net = Network(Scaled(L.Input(1), 3))
    with pytest.raises(InputError, match="register"):
        save(net, tmp_path / "net")
    register("tests.Scaled")(Scaled)
    assert through_a_file(net, tmp_path / "net").predict([2]) == 6


def test_a_weight_that_a_lump_hides_is_not_lost_in_silence():
    class Gain(L.Multiply):
        def __init__(self, x):
            super().__init__(x, L.Weight(1, 1, name="gain"))

    with pytest.raises(InputError, match="'gain' must list it"):
        copy.deepcopy(Network(Gain(L.Input(1))))


@pytest.mark.parametrize(
    "damage",
    [
        lambda lumps: lumps[1][1].update(initial=np.zeros((2, 2))),
        lambda lumps: lumps[1][1].update(rows=9, initial=np.zeros((9, 3))),
        lambda lumps: lumps[3][1].update(x={"lump": 3}),
        lambda lumps: lumps.append(("bp.MLPRegressor", {})),
    ],
)
def test_a_file_that_does_not_add_up_is_refused(damage, tmp_path, monkeypatch):
    saved = (net := Network(L.Dense(L.Input(4), 3))).to_saved()
    damage(saved["lumps"])
    monkeypatch.setattr(net, "to_saved", lambda: saved)
    with pytest.raises(InputError, match=r"must have shape|must be at most|only lumps"):
        through_a_file(net, tmp_path / "net")


def test_a_nested_network_keeps_its_names_and_its_columns():
    frame, layer = pd.DataFrame(X, columns=list("abcd")), L.Dense(L.Input(4), 4)
    inner = Network(layer, layer).fit(frame)
    outer = Network(inner(L.Dense(L.Input(4), 4)))
    assert all(np.shares_memory(outer.weights[name], each) for name, each in inner.weights.items())
    assert_array_equal(
        Network(inner(L.Input(4))).predict(frame[list("dcba")]), inner.predict(frame)
    )
