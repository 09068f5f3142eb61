"""Saving, nesting, resuming and watching an RNN."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml_array import InputError, load, save
from pyml_bp import lumps as L
from pyml_opt import Adam, Hook, Monitor, counters
from pyml_rnn import GRU, LSTM, RNN, PlainCell, lag, steps

RNG = np.random.default_rng(0)
X = [RNG.normal(size=(n, 2)) for n in RNG.integers(1, 12, 50)]
DATA = {
    "x": X,
    "y": [(x[:, 0].cumsum() > 0) * 1 for x in X],
    "own": sparse.eye_array(50, 4).tocsr(),
}


def tagger():
    x, before = steps.Input(2), lag(3, 2, initial=L.Dense(L.Input(4, "own"), 3))
    cell = LSTM(L.Concat(x, before), 3, peepholes=True, gate=lambda x: 0.5 + 0.5 * x / (1 + abs(x)))
    before.follows(PlainCell(cell.state, 3, activation=L.LeakyReLU))
    logits = L.Dense(L.Dropout(steps.Switch([cell, GRU(cell, 3)]), 0.1), 2)
    return RNN(
        L.Softmax(logits), L.SoftmaxCrossEntropy(logits, steps.Input(1, "y")), random_state=0
    )


def flat(net):
    return np.concatenate([*net.weights.values()], axis=None)


def test_a_saved_or_copied_rnn_is_whole(tmp_path):
    net = tagger().fit(DATA)
    save(net, tmp_path / "net")
    twins = [load(tmp_path / "net"), pickle.loads(pickle.dumps(net)), copy.deepcopy(net)]
    net.fit(DATA)
    for twin in twins:
        assert (str(twin), twin.max_lag) == (str(net), 2)
        assert_array_equal(flat(twin.fit(DATA)), flat(net))
    assert "(time, 3)" in str(net)


@pytest.mark.parametrize("truncate", [None, 4])
def test_a_run_goes_on_as_if_never_stopped(truncate):
    kept, options = [], {"batch_size": 8, "truncate": truncate}
    keep = Hook(lambda run: kept.append(copy.deepcopy(run)), instances=24)
    whole = tagger().fit(DATA, Adam(0.1), epochs=2, hooks=keep, **options)
    later = tagger().fit(DATA, Adam(0.1), epochs=2, resume=kept[0], **options)
    assert_array_equal(flat(later), flat(whole))
    assert_array_equal(flat(tagger().fit(DATA, Adam(0.1), epochs=2, **options)), flat(whole))


def test_a_nested_rnn_computes_as_it_does_alone():
    before = lag(2)
    before.follows(output := L.Tanh(L.Dense([steps.Input(2), before], 2)))
    inner = RNN(output)
    twice = RNN(inner(inner(steps.Input(2)))).predict(X)
    assert_allclose(
        np.concatenate(twice), np.concatenate(inner.predict(inner.predict(X))), atol=1e-6
    )


@pytest.mark.parametrize("truncate", [None, 3])
def test_monitors_count_real_steps_in_all_and_by_time(truncate):
    net, overall = tagger(), Monitor(counters.Accuracy(), "y", "output")
    by_time = steps.Monitor(counters.Mean, "loss")
    cost = net.evaluate(DATA, [overall, by_time])
    predicted = net.predict(DATA)
    assert overall.counter.value == np.mean(
        np.concatenate(predicted).argmax(1) == np.concatenate(DATA["y"])
    )
    fifth = [-np.log(p[4, y[4]]) for p, y in zip(predicted, DATA["y"], strict=True) if len(y) > 4]
    assert (by_time.counters[4].value, by_time.counters[4].count) == pytest.approx(
        (np.mean(fifth), len(fifth))
    )
    assert sum(
        each.total for each in by_time.counters.values()
    ) / overall.counter.count == pytest.approx(cost)
    entropy = Monitor(counters.CrossEntropy(), "y", "output")
    net.fit(DATA, batch_size=50, truncate=truncate, monitors=entropy)
    assert entropy.counter.value == pytest.approx(net.loss_curve_[0], rel=1e-5)
    with pytest.raises(InputError, match="a row per step"):
        net.evaluate(DATA, steps.Monitor(counters.Mean, "cost"))


def test_every_form_of_sequences_gives_the_same_and_frames_go_by_name():
    cell, x = GRU(steps.Input(2), 3), RNG.integers(9, size=(4, 5, 2))
    frames = [pd.DataFrame(each, columns=["a", "b"]) for each in x]
    net = RNN(cell, cell**2).fit(frames)
    expected = net.predict(x)
    assert expected.shape == (4, 5, 3)
    swapped = [each[["b", "a"]].assign(c="text") for each in frames]
    for form in (x.tolist(), list(x), np.asfortranarray(x * 1.0), swapped, pd.Series(list(x))):
        assert_array_equal(net.predict(form), expected)
    assert_allclose(
        net.stream().step({"x": {"b": x[0, 0, 1], "a": x[0, 0, 0]}}), expected[0, 0], atol=1e-6
    )


@pytest.mark.parametrize("ends", [False, True])
def test_the_cost_of_an_iterator_does_not_depend_on_its_batches(ends):
    x, data = steps.Input(1), [np.arange(n) for n in (2, 2, 2, 41)]
    net = RNN(x, [x**2, *[steps.Last(x)] * ends])
    expected = np.mean(np.concatenate(data) ** 2) + ends * 43 / 4
    assert net.evaluate([each] for each in data) == pytest.approx(expected)


def test_a_cell_takes_several_inputs(tmp_path):
    x = steps.Input(2)
    save(net := RNN(GRU([x, lag(x)], 3), random_state=0), tmp_path / "net")
    joined = RNN(GRU(L.Concat(x, lag(x)), 3), random_state=0)
    for own in (net, load(tmp_path / "net")):
        assert_array_equal(own.predict(X)[0], joined.predict(X)[0])
