"""Deep belief networks and deep Boltzmann machines: their passes, pretraining and unrolling."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from pyml_array import InputError, load, save
from pyml_bp import CD, DBM, DBN, PCD, BoltzmannMachine, Cloud, Network, Sparsity, chunks
from pyml_opt import L1, SGD, Adam, Segmented

EXACT = {"dtype": "float64", "random_state": 0}
LABELS = np.arange(60) % 3
X = np.abs(np.eye(3)[LABELS].repeat(2, axis=1) - (np.random.default_rng(0).random((60, 6)) < 0.03))
NAMES = "visible-hidden1", "hidden1-hidden2", "visible.bias", "hidden1.bias", "hidden2.bias"


def scrambled(stack):
    rng = np.random.default_rng(1)
    for values in stack.weights.values():
        values[:] = rng.normal(0, 0.7, values.shape)
    return stack


def with_labels(kind):
    layers = [6, [chunks.Sigmoid(8, "hidden1"), chunks.Label(3, "label")], 8]
    return kind(layers, without=[("visible", "label")], **EXACT)


@pytest.mark.parametrize(("kind", "factor"), [(DBN, 1), (DBM, 2)])
def test_passes_double_only_the_middle_of_a_dbm(kind, factor):
    stack = scrambled(kind([6, 5, 4], **EXACT))
    w1, w2, b0, b1, b2 = (stack.weights[name] for name in NAMES)
    top = expit(expit(factor * (X @ w1 + b1)) @ w2 + b2)
    middle = expit(factor * (top @ w2.T + stack.weights["hidden1.top_down_bias"]))
    assert_allclose(stack.up(X)["hidden2"], top)
    assert_allclose(stack.down({"hidden2": top})["visible"], expit(middle @ w1.T + b0))


def test_a_dbms_mean_field_starts_from_the_pass_up():
    dbm = scrambled(DBM([6, 5, 4], n_sweeps=1, n_damped=0, **EXACT))
    w1, w2, _, b1, b2 = (dbm.weights[name] for name in NAMES)
    bias = b1 + dbm.weights["hidden1.top_down_bias"]
    middle = expit(X @ w1 + bias + dbm.up(X)["hidden2"] @ w2.T)
    assert_allclose(dbm.infer(X)["hidden2"], expit(middle @ w2 + b2))


@pytest.mark.parametrize(("kind", "factor"), [(DBN, 1), (DBM, 2)])
def test_each_level_trains_on_the_means_from_below(kind, factor):
    stack, options = scrambled(kind([6, 5, 4], **EXACT)), {"method": CD(hidden_sampling="off")}
    clouds = [Cloud("visible", "hidden", backward=factor), Cloud("one", "visible", forward=factor)]
    alone = BoltzmannMachine(
        5, [chunks.Sigmoid(4, "hidden"), chunks.Constant("one")], clouds=clouds, **EXACT
    )
    names = "hidden1-hidden2", "hidden1.top_down_bias", "hidden2.bias"
    for values, name in zip(alone.weights.values(), names, strict=True):
        values[:] = stack.weights[name]
    before = stack.weights["visible-hidden1"].copy()
    (stack.fit if kind is DBN else stack.pretrain)(X, SGD(0.5), batch_size=60, epochs=3, **options)
    assert not np.allclose(stack.weights["visible-hidden1"], before)
    alone.fit(stack.up(X)["hidden1"], SGD(0.5), batch_size=60, epochs=3, **options)
    for values, name in zip(alone.weights.values(), names, strict=True):
        assert_allclose(stack.weights[name], values)


@pytest.mark.parametrize("kind", [DBN, DBM])
def test_labels_in_an_upper_layer_are_learnt_and_never_leak(kind, tmp_path):
    stack, data = with_labels(kind), {"visible": X, "label": LABELS}
    sparsity = Sparsity(0.3, 0.01, 0.9, chunk="hidden2")
    (stack.fit if kind is DBN else stack.pretrain)(data, Adam(0.05), epochs=100, sparsity=sparsity)
    if kind is DBM:
        stack.fit(data, Adam(0.003), epochs=20)
    save(stack, tmp_path / "stack")
    for each in (load(tmp_path / "stack"), pickle.loads(pickle.dumps(stack))):
        assert each.evaluate(data) == stack.evaluate(data)
    assert stack.evaluate(data)["label accuracy"] > 0.9
    drawn = stack.sample({"label": LABELS}, 100, seed=0)["visible"]
    assert np.mean(drawn == X) > 0.7
    net = stack.classifier(3, dropout=0.1).fit(stack.network_data(data), Adam(0.05), epochs=10)
    guess = net.predict(stack.network_data(X))
    assert_array_equal(net.predict(stack.network_data(data)), guess)
    assert np.mean(guess.argmax(axis=1) == LABELS) > 0.9


def test_an_unrolled_dbn_computes_the_same_with_untied_copies():
    layers = [
        chunks.Poisson(6, "words"),
        chunks.ReLU(5, "r"),
        chunks.Softmax(4, "s", group_size=2),
        chunks.Gaussian(2, "code"),
    ]
    dbn = scrambled(DBN(layers, clouds=[Cloud("r", "words", rank=2, backward=0.5)], **EXACT))
    net, data, expected = dbn.autoencoder(dropout=0.01), dbn.network_data(X), dbn.reconstruct(X)
    assert_allclose(net.predict(data), expected["words"])
    assert_allclose(net.predict(data, "code"), dbn.up(X)["code"])
    before = net.evaluate(data)
    assert net.fit(data, Adam(0.02), epochs=30).evaluate(data) < 0.7 * before
    assert not np.allclose(net.weights["s-code"], net.weights["decoder s-code"].T)
    assert_array_equal(dbn.reconstruct(X)["words"], expected["words"])
    assert "words.reconstruction" not in dbn.unroll(bottom_up_only=True)
    assert_array_equal(pickle.loads(pickle.dumps(net)).predict(data, "r"), net.predict(data, "r"))


def test_an_unrolled_dbm_starts_at_its_mean_field():
    dbm = scrambled(DBM([6, 5, 4, 3], tolerance=1e-13, **EXACT))
    top = Network(dbm.unroll(bottom_up_only=True)["hidden3"], dtype="float64")
    assert_allclose(top.predict(dbm.network_data(X)), dbm.infer(X)["hidden3"], atol=1e-10)


def test_a_dbn_samples_its_top_machine_and_then_downwards():
    dbn = scrambled(DBN([2, 1, 1], **EXACT))
    w1, w2, b0, _, b2 = (dbn.weights[name] for name in NAMES)
    middle = np.array([[0.0], [1.0]])
    goodness = middle * dbn.weights["hidden1.top_down_bias"] + np.logaddexp(0, middle @ w2 + b2)
    expected = softmax(goodness[:, 0]) @ expit(middle @ w1.T + b0)
    assert_allclose(dbn.sample(40_000, 10, seed=0)["visible"].mean(axis=0), expected, atol=0.008)


def test_a_failure_higher_up_undoes_the_lower_levels():
    dbn = with_labels(DBN)
    before = dbn.weights["visible-hidden1"].copy()
    with pytest.raises(InputError, match="needs a table for 'label'"):
        dbn.fit(X)
    assert_array_equal(dbn.weights["visible-hidden1"], before)
    assert dbn.run_ is dbn.rbms[0].run_ is None
    with pytest.raises(InputError, match="pass levels="):
        dbn.fit(iter([X]))
    assert dbn.fit(iter([{"visible": X, "label": LABELS}]), levels=1).rbms[1].run_.steps == 1


@pytest.mark.parametrize("level", [0, 1])
def test_a_dbn_goes_on_from_its_run(level):
    whole, part = (
        DBN([6, 5, 4], **EXACT).fit(X, SGD(0.1, 0.9), levels=level, method=PCD(10), epochs=epochs)
        for epochs in (2, 1)
    )
    for each, optimizer in (pickle.loads(pickle.dumps(part)), SGD(0.1, 0.9)), (part, None):
        each.fit(X, optimizer, levels=level, resume=each.run_)
        assert each.run_.steps == 4
        for name in NAMES:
            assert_array_equal(each.weights[name], whole.weights[name])


def test_mixins_and_segments_name_the_weights_of_any_level():
    lower, upper, pull = SGD(0.1), SGD(0.3), L1(0.1, on="visible-hidden1")
    segments = Segmented({NAMES[0]: lower, NAMES[1]: upper, "*": None})
    together, apart = DBN([6, 5, 4], **EXACT).fit(X, segments, mixins=pull), DBN([6, 5, 4], **EXACT)
    apart.rbms[0].fit(X, Segmented({NAMES[0]: lower, "*": None}), mixins=pull)
    apart.rbms[1].fit(apart.up(X)["hidden1"], Segmented({NAMES[1]: upper, "*": None}))
    together.fit(X, Segmented({NAMES[1]: SGD(0), "*": None}))  # a frozen level is passed over
    for name, values in apart.weights.items():
        assert_array_equal(together.weights[name], values)
    with pytest.raises(InputError, match="no weight's name fits 'x'"):
        together.fit(X, mixins=L1(on="x"), hooks=lambda _: pytest.fail("it began to train"))


def test_levels_are_machines_that_can_be_saved(tmp_path):
    level = scrambled(DBM([4, 6, 3], **EXACT)).rbms[1]
    assert isinstance(level, BoltzmannMachine)
    save(level, tmp_path / "level")
    assert_array_equal(load(tmp_path / "level").infer(X)["hidden2"], level.infer(X)["hidden2"])


def test_a_dbn_takes_batches_and_a_table_for_the_top():
    dbn, seen = scrambled(DBN([6, 5, 4], **EXACT)), []
    expected = dbn.rbms[0].evaluate(X) | dbn.rbms[1].evaluate(dbn.up(X)["hidden1"])
    assert dbn.evaluate(iter([X[:7], X[7:]]), seen.append) == pytest.approx(expected)
    assert len(seen) == 4
    assert_array_equal(dbn.down(dbn.up(X)["hidden2"])["visible"], dbn.reconstruct(X)["visible"])


def test_a_dbn_fills_gaps_in_counts_at_the_rows_own_rate():
    dbn = DBN([chunks.Poisson(4, "w"), 3, 2], **EXACT)
    dbn.weights["w-hidden1"][:] = 0
    assert_allclose(dbn.reconstruct([[10, 10, np.nan, np.nan]])["w"], 10)


def test_an_unrolled_network_trains_alike_on_the_gpu(assert_same_on_gpu):
    assert_same_on_gpu(DBN([6, 5, 4], **EXACT).autoencoder(), X[:8], SGD(0.1))
