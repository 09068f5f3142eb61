"""Graphs with lags: values against a plain loop, and gradients against finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyml_array import InputError, set_threads
from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_bp.cpu.runner import Runner
from pyml_bp.plan import operations
from pyml_bp.plan.steps import Loop, PanelProduct
from pyml_opt import SGD, Adam, ConjugateGradient
from pyml_rnn import GRU, LSTM, RNN, PlainCell, lag, steps

RNG = np.random.default_rng(0)
LENGTHS = [4, 1, 9, 6, 9, 2, 3]
X = [RNG.normal(size=(n, 3)) for n in LENGTHS]
DATA = {
    "x": X,
    "own": RNG.normal(size=(7, 3)),
    "ids": [RNG.integers(5, size=n) for n in LENGTHS],
    "reply": [RNG.normal(size=(11 - n, 3)) for n in LENGTHS],
}


def shifted(x, steps, start=0):
    padding = np.zeros((abs(steps), x.shape[1])) + start
    return np.vstack([padding, x])[: len(x)] if steps > 0 else np.vstack([x, padding])[-len(x) :]


def recurrence(x, lags, step):
    before = [lag(x.size, each) for each in lags]
    output = step(x, *before)
    for each in before:
        each.follows(output)
    return output


def unfolded(x, lags, step):
    outputs = np.zeros_like(x)
    for t in range(len(x))[:: 1 if lags[0] > 0 else -1]:
        outputs[t] = step(x[t], *(outputs[t - k] * 1 if 0 <= t - k < len(x) else 0 for k in lags))
    return outputs


def both(lags, step):
    return lambda h: recurrence(h, lags, step), lambda x, own: unfolded(x, lags, step)


def own():
    return L.Input(3, "own")


CASES = {
    "lag": (lambda h: lag(h, 2, initial=own()), lambda x, own: shifted(x, 2, own)),
    "lead": (lambda h: lag(h, -3, initial=[1, 2, 3]), lambda x, own: shifted(x, -3, [1, 2, 3])),
    "lag of a lag": (lambda h: lag(lag(h), 20) + lag(lag(h)), lambda x, own: shifted(x, 2)),
    "two lags": both([1, 3], lambda x, a, b: x + 0.5 * a - x * b / (1 + b * b)),
    "two leads": both([-2, -1], lambda x, a, b: x * a + 0.5 * b + x),
    "ends": (lambda h: steps.Last(h) * steps.First(h), lambda x, own: x[-1] * x[0]),
    "sums": (lambda h: steps.Sum(h * h) + steps.Mean(h), lambda x, own: (x * x).sum(0) + x.mean(0)),
    "repeat": (lambda h: h * steps.Repeat(steps.Last(h) + own()), lambda x, own: x * (x[-1] + own)),
    "time": (lambda h: h * steps.Time(), lambda x, own: x * np.arange(len(x))[:, None]),
    "switch": (
        lambda h: steps.Switch([h, L.Constant(7), 2 * h, lag(h)], warp_start=2),
        lambda x, own: np.array(
            [
                r if not t else 0 * r + 7 if t == 1 else x[t - 1] if t % 2 else 2 * r
                for t, r in enumerate(x)
            ]
        ),
    ),
}


@pytest.mark.parametrize(("build", "reference"), CASES.values(), ids=CASES)
def test_values(build, reference):
    predicted = RNN(build(steps.Input(3)), dtype="float64").predict(DATA)
    for actual, x, start in zip(predicted, X, DATA["own"], strict=True):
        assert_allclose(actual, reference(x, start))


def encoder_and_decoder(h):
    encoder, reply = LSTM(h, 4), steps.Input(3, "reply", axis="reply")
    start = {"initial": encoder.final, "initial_state": steps.Last(encoder.state)}
    return LSTM(L.Concat(reply, steps.Repeat(encoder.final, "reply")), 4, **start)


def in_a_cycle(step):
    return lambda h: recurrence(h, [1], step)


GRAPHS = {name: build for name, (build, _) in CASES.items()} | {
    "learnt start": lambda h: (
        lag(h, 2, initial=L.Dense(own(), 3)) * lag(h, -2, initial=L.Weight(1, 3))
    ),
    "encoder and decoder": encoder_and_decoder,
    "dense on lags": lambda h: recurrence(
        h, [1, 2, 5], lambda *all_: L.Tanh(L.Dense(list(all_), 3))
    ),
    "deep transition": in_a_cycle(lambda x, a: L.Dense(L.Max(L.Dense(L.Concat(x, a), 40), 2), 3)),
    "softmax and noise": in_a_cycle(
        lambda x, a: L.Softmax(L.Dropout(L.Dense(a, 3), 0.3) * L.GaussianRandom(x, 1) + x)
    ),
    "batch norm in a cycle": in_a_cycle(lambda x, a: L.Tanh(L.BatchNorm(L.Dense([x, a], 3)))),
    "embedding": lambda h: GRU(L.Embedding(steps.Input(1, "ids"), 5, 3) + L.BatchNorm(h), 2),
    "labels": lambda h: L.SoftmaxCrossEntropy(PlainCell(h, 5), steps.Input(1, "ids")),
    "shared cell": lambda h: (cell := GRU(h, 3))(cell),
    "nested network": in_a_cycle(
        lambda x, a: Network(L.Tanh(L.Dense(L.Input(3), 3)), dtype="float64")(x + a)
    ),
}


@pytest.mark.parametrize("build", GRAPHS.values(), ids=GRAPHS)
def test_gradients(assert_gradients_match_differences, build):
    output = build(L.Dense(steps.Input(3), 3))
    assert_gradients_match_differences(RNN(output, L.Sine(output), dtype="float64"), DATA)


@pytest.mark.parametrize("build", GRAPHS.values(), ids=GRAPHS)
def test_each_graph_is_the_same_on_a_gpu(assert_same_on_gpu, build):
    output = build(steps.Input(3) * L.Weight(1, 3, initial=0.5))
    net = RNN(output, L.Sine(output), dtype="float64", random_state=0)
    assert_same_on_gpu(net, DATA, SGD(0.01), batch_size=4)


MOVES = [
    lambda a, b: L.Tanh(L.Dense([a, b], a.size)),
    lambda a, b: L.Sigmoid(a) * b,
    lambda a, b: a - 0.5 * b,
    lambda a, b: L.Dense(L.Concat(a, b)[:, 1:], a.size),
    lambda a, b: L.Dense(a, 1) * L.Tanh(b),
    lambda a, b: L.Softmax(a) + lag(b, 2),
    lambda a, b: L.Dropout(a, 0.2) + b,
    lambda a, b: GRU(a, a.size) * b,
]


@settings(max_examples=25)
@given(
    size=st.sampled_from([1, 3, 17]),
    lengths=st.lists(st.integers(1, 9), min_size=1, max_size=9),
    lags=st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), min_size=1, max_size=3),
    moves=st.lists(st.tuples(st.sampled_from(MOVES), st.integers(0, 9)), min_size=2, max_size=5),
)
def test_random_graphs(assert_gradients_match_differences, size, lengths, lags, moves):
    before = [lag(size, count, initial=L.Weight(1, size)) for count, _ in lags]
    made = [*before, L.Dense([steps.Input(2), *before], size)]
    for move, other in moves:
        made.append(move(made[-1], made[other % len(made)]))
    for each, (_, source) in zip(before, lags, strict=True):
        each.follows(L.Tanh(made[-1 - source % len(made)]))  # differences can't follow a blow-up
    net = RNN(made[-1], [L.Sine(made[-1]), steps.Last(made[-2])], dtype="float64")
    data = [np.random.default_rng(n).normal(size=(n, 2)) for n in lengths]
    assert_gradients_match_differences(net, data)
    stream = net.stream()
    assert_allclose([stream.step(x) for x in data[0]], net.predict(data)[0], atol=1e-12)


def test_batch_norm_takes_each_step_s_own_statistics():
    normal = L.BatchNorm(steps.Input(3), haste=0, name="bn")
    net, mean = RNN(normal, normal**2, dtype="float64").fit(X, SGD(0)), None
    costs = []
    for t in range(9):
        rows = np.array([x[t] for x in X if len(x) > t])
        costs += [*((rows - rows.mean(0)) ** 2 / (rows.var(0) + 1e-4)).sum(1)]
        mean = rows.mean(0) if mean is None else 0.99 * mean + 0.01 * rows.mean(0)
    assert net.run_.cost == pytest.approx(np.mean(costs))
    assert_allclose(net.weights["bn.mean"][0], mean)


@pytest.mark.cpu
def test_only_the_cycle_goes_step_by_step(monkeypatch):
    plans, construct = [], Runner.__init__
    monkeypatch.setattr(
        Runner, "__init__", lambda self, *args: (plans.append(args[0]), construct(self, *args))[1]
    )
    output = L.Dense(LSTM(LSTM(steps.Input(3), 8), 8), 1)
    RNN(output, output**2).fit(X)
    bodies = [each.body for each in plans[0].operations if isinstance(each, Loop)]
    assert len(bodies) == 4  # each layer, forward and back
    for body in bodies:
        assert [type(each) for each in body].count(PanelProduct) == 1
        assert [type(each) for each in body].count(operations.Map) == 1
        assert len(body) == 4


@pytest.mark.parametrize("stripes", [1, 2])
def test_the_number_of_threads_changes_no_bit(use_stripes, stripes):
    use_stripes(stripes)
    rng, results = np.random.default_rng(0), []
    data = [rng.normal(size=(n, 20)) for n in rng.integers(1, 60, 120)]
    for threads in (1, 2, 3, 8):
        set_threads(threads)
        cell = GRU(L.Dropout(LSTM(steps.Input(20), 90, reverse=True)), 70)
        net = RNN(cell, [cell**2, steps.Mean(cell)], random_state=0).fit(
            data, Adam(), batch_size=50
        )
        results.append(np.concatenate(net.predict(data)))
    set_threads(None)
    for result in results[1:]:
        assert_array_equal(result, results[0])


def test_a_search_finds_a_linear_recurrence():
    y = [unfolded(x[:, :1], [1], lambda x, a: 2 * x + 0.5 * a) for x in X]
    output = recurrence(
        steps.Input(1), [1], lambda *all_: L.Dense(list(all_), 1, initial=0.1, name="d")
    )
    net = RNN(output, L.SquaredDifference(output, steps.Input(1, "y")), dtype="float64")
    net.fit({"x": [x[:, 0] for x in X], "y": y}, ConjugateGradient())
    assert_allclose(
        [net.weights["d.weights"], net.weights["d.weights2"]], [[[2]], [[0.5]]], atol=1e-7
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: RNN(x + lag(3)), "follows no lump yet"),
        (lambda x: lag(2).follows(x), r"\(time, 2\) can't follow Input 'x' \(time, 3\)"),
        (lambda x: lag(x, 0), "lag of 0"),
        (lambda x: lag(x, 10**9), "at most 65,536"),
        (lambda x: lag(x, initial=x), "can't start from"),
        (lambda x: LSTM(L.Input(3), 4), "has no steps"),
        (lambda x: LSTM(x, 4, gate="sigmoid"), "such as lumps.Tanh"),
        (lambda x: x + own(), r"\(time, 3\) with Input 'own' \(batch, 3\)"),
        (lambda x: Network(steps.Last(x)), "needs an RNN"),
        (lambda x: RNN(steps.Repeat(own())), "needs a steps.Input on the axis 'time'"),
        (lambda x: RNN(recurrence(x, [1, -1], L.Add)).predict(X), "depends on itself"),
        (
            lambda x: RNN(recurrence(x, [1], lambda x, a: steps.Repeat(steps.Last(x + a)))).predict(
                X
            ),
            "depends on itself",
        ),
        (lambda x: RNN(x).predict([X[0], X[0][:0]]), "sample 1, is empty"),
        (
            lambda x: RNN(x).predict([*X, np.ones((4, 2))]),
            "sample 7, has 2 variables, but it must have 3",
        ),
        (lambda x: RNN(x).predict(X[0]), r"has 1 variable.*\(samples, time, variables\)"),
        (
            lambda x: RNN(x).predict([X[0], X[0] * [1, np.nan, 1]]),
            "sample 1, contains NaN.* row 0, column 1",
        ),
        (lambda x: RNN(x * 1e30).predict([X[0], X[0] * 1e30]), "output at sample 1 is not finite"),
        (
            lambda x: RNN(x + steps.Input(3, "reply")).predict(DATA),
            "sample 0 has 4 steps in input 'x', but 7",
        ),
        (
            lambda x: RNN(L.Embedding(steps.Input(1), 5, 2)).predict([[1], [2, 5]]),
            "sample 1, must hold whole.* row 1",
        ),
        (lambda x: RNN(y := GRU(x, 2, reverse=True), y).fit(X, truncate=2), "looks ahead"),
        (lambda x: RNN(y := GRU(x, 2), y).fit(X, ConjugateGradient(), truncate=2), "line search"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build(steps.Input(3))
