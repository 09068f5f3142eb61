"""The cells against PyTorch's, on the same weights."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from pyml_bp import lumps as L
from pyml_opt import SGD, Adam
from pyml_rnn import GRU, LSTM, RNN, PlainCell, steps

RNG = np.random.default_rng(0)
LENGTHS = [3, 9, 1, 9, 5, 2, 7, 7, 4]
X = [RNG.normal(size=(n, 5)) for n in LENGTHS]
PEERS = {LSTM: "LSTM", GRU: "GRU", PlainCell: "RNN"}


class Twins:
    """Stacked cells with a squared error at each step and on the final outputs."""

    def __init__(self, torch, kind, size, layers=1, ways=1, dtype="float64", ends=True):
        below, starts = steps.Input(5), L.Input(size, "start")
        for layer in range(layers):
            cells = [
                kind(
                    below,
                    size,
                    initial=starts,
                    reverse=bool(way),
                    name=f"l{layer}{'_reverse' * way}",
                )
                for way in range(ways)
            ]
            below = L.Concat(*cells)
        losses = [L.SquaredDifference(below, steps.Input(below.size, "y"))]
        losses += [cell.final**2 for cell in cells if ends]
        self.net, self.torch, self.ends = (
            RNN(below, losses, dtype=dtype, random_state=0),
            torch,
            ends,
        )
        self.data = {"x": X, "start": RNG.normal(size=(9, size))}
        self.data["y"] = [RNG.normal(size=(n, below.size)) for n in LENGTHS]
        self.theirs = getattr(torch.nn, PEERS[kind])(
            5, size, layers, bidirectional=ways > 1
        ).double()
        self.tensors = {}
        for name, values in self.net.weights.items():
            values += RNG.normal(0, 0.1, values.shape)
            cell, role = name.split(".")
            theirs = {"weights": "weight_ih", "recurrent": "weight_hh", "bias": "bias_ih"}
            tensor = getattr(self.theirs, f"{theirs.get(role, 'bias_hh')}_{cell}")
            self.tensors[name] = tensor
            if role == "bias":
                hidden = getattr(self.theirs, f"bias_hh_{cell}")
                hidden.data[: 2 * size if kind is GRU else None] = 0
                hidden.register_hook(
                    lambda g, n=2 * size if kind is GRU else 4 * size: (
                        g * (torch.arange(len(g)) >= n)
                    )
                )
            self.part(name, tensor.data)[:] = torch.tensor(values)

    def part(self, name, tensor):
        return tensor.T if tensor.ndim == 2 else tensor[None, -self.net.weights[name].shape[1] :]

    def first_state(self, rows):
        count = self.theirs.num_layers * (1 + self.theirs.bidirectional)
        start = self.torch.tensor(self.data["start"][rows]).repeat(count, 1, 1)
        return (start, 0 * start) if self.theirs.mode == "LSTM" else start

    def their_cost(self, rows=slice(None), times=slice(None), state=None):
        utils = self.torch.nn.utils.rnn
        x, y = (
            utils.pack_sequence(
                [self.torch.tensor(each[times]) for each in self.data[name][rows]], False
            )
            for name in "xy"
        )
        output, state = self.theirs(x, self.first_state(rows) if state is None else state)
        finals = (state[0] if self.theirs.mode == "LSTM" else state)[
            -1 - self.theirs.bidirectional :
        ]
        cost = ((output.data - y.data) ** 2).sum(1).mean() + self.ends * (finals**2).sum(
            (0, 2)
        ).mean()
        return cost, utils.unpack_sequence(output), state

    def assert_same_weights(self):
        for name, tensor in self.tensors.items():
            assert_allclose(self.net.weights[name], self.part(name, tensor.detach()), atol=1e-10)


@pytest.mark.parametrize("kind", PEERS)
@pytest.mark.parametrize(
    ("size", "layers", "ways", "dtype", "tolerance"),
    [(1, 1, 1, "float64", 1e-12), (19, 2, 2, "float64", 1e-12), (150, 1, 1, "float32", 2e-4)],
)
def test_outputs_and_gradients_match_pytorch(torch, kind, size, layers, ways, dtype, tolerance):
    twins = Twins(torch, kind, size, layers, ways, dtype)
    expected, outputs, _ = twins.their_cost()
    expected.backward()
    for ours, theirs in zip(twins.net.predict(twins.data), outputs, strict=True):
        assert_allclose(ours, theirs.detach(), atol=tolerance)
    cost, gradients = twins.net.gradients(twins.data)
    assert [cost, twins.net.evaluate(twins.data)] == pytest.approx(
        [expected.item()] * 2, rel=tolerance
    )
    for name, tensor in twins.tensors.items():
        assert_allclose(
            gradients[name], twins.part(name, tensor.grad), atol=tolerance, err_msg=name
        )


@pytest.mark.parametrize(("stripes", "max_rows"), [(1, None), (2, None), (8, None), (2, 3)])
def test_training_matches_pytorch(torch, use_stripes, stripes, max_rows):
    use_stripes(stripes)
    twins = Twins(torch, LSTM, 6, ways=2)
    twins.net.fit(twins.data, Adam(0.01), batch_size=4, epochs=2, shuffle=False, max_rows=max_rows)
    optimizer = torch.optim.Adam(twins.tensors.values(), 0.01)
    for start in [0, 4, 8] * 2:
        optimizer.zero_grad()
        twins.their_cost(slice(start, start + 4))[0].backward()
        optimizer.step()
    twins.assert_same_weights()


@pytest.mark.parametrize("stripes", [1, 2])
@pytest.mark.parametrize("ends", [False, True])
def test_truncated_training_matches_pytorch(torch, use_stripes, ends, stripes):
    use_stripes(stripes)
    twins = Twins(torch, GRU, 6, ends=ends)
    twins.net.fit(twins.data, SGD(0.1), batch_size=5, shuffle=False, truncate=4)
    optimizer = torch.optim.SGD(twins.tensors.values(), 0.1)
    for batch in (range(5), range(5, 9)):
        states, lengths = dict.fromkeys(batch), np.array([LENGTHS[i] for i in batch])
        for time in range(0, lengths.max(), 4):
            # For a loss at the end, the last window is a whole one.
            start, stop = np.clip([[time], [time + 4]] - ends * (-lengths % 4), 0, lengths)
            for row, first, last in zip(batch, start, stop, strict=True):
                if first == last:
                    continue
                twins.ends = False
                cost, _, state = twins.their_cost(
                    slice(row, row + 1), slice(first, last), states[row]
                )
                cost = cost * (last - first) / (lengths if ends else stop - start).sum()
                (cost + (ends and last == LENGTHS[row]) * (state**2).sum() / len(batch)).backward()
                states[row] = state.detach()
            if not ends or time + 4 >= lengths.max():
                optimizer.step()
                optimizer.zero_grad()
    assert twins.net.run_.tally == (2 if ends else 5, 9, 1)
    twins.assert_same_weights()


def test_peepholes_and_gate_functions_follow_the_paper(assert_gradients_match_differences):
    cell = LSTM(
        steps.Input(5),
        3,
        peepholes=True,
        activation=L.ElliotSig,
        output_activation=lambda x: 2 * x,
        initial=0.5,
        initial_state=L.Weight(1, 3, name="held"),
        name="m",
    )
    net = RNN([cell, cell.state], cell**2, dtype="float64")
    assert_gradients_match_differences(net, X)
    w, m = net.weights, np.full(3, 0.5)
    c, peep, expected = w["held"][0], w["m.peephole"].reshape(3, 3), []
    for x in X[1]:
        i, f, g, o = (x @ w["m.weights"] + m @ w["m.recurrent"] + w["m.bias"]).reshape(4, 3)
        c = expit(f + peep[1] * c) * c + expit(i + peep[0] * c) * g / (1 + abs(g))
        m = expit(o + peep[2] * c) * 2 * c
        expected.append((m, c))
    assert_allclose(np.stack([each[1] for each in net.predict(X)], 1), expected)


def test_pitfall_10_padding_does_not_exist():
    cell = LSTM(steps.Input(5), 4)
    net = RNN(cell.final, cell**2, dtype="float64", random_state=0)
    short, long = X[5], X[4]
    (cost_2, slope_2), (cost_5, slope_5) = net.gradients([short]), net.gradients([long])
    for other in ([], [RNG.normal(size=(50, 5))]):  # room for 5 steps, and for 50
        together = net.predict([short, long, *other])
        assert_allclose(together[:2], np.vstack([net.predict([short]), net.predict([long])]))
        net.fit([short, long, *other], SGD(0), batch_size=2, steps=1, shuffle=False)
        assert net.run_.cost == pytest.approx((2 * cost_2 + 5 * cost_5) / 7)
    for name, slope in net.gradients([short, long])[1].items():
        assert_allclose(slope, (2 * slope_2[name] + 5 * slope_5[name]) / 7)


def test_a_normalised_lstm_follows_the_paper(assert_gradients_match_differences):
    cell = LSTM(steps.Input(5), 3, peepholes=True, batch_norm=True, name="m")
    net, data = RNN(cell, cell**2, dtype="float64", random_state=0), RNG.normal(size=(6, 3, 5))
    assert_array_equal(net.weights["m.forget_shift"], [[1, 1, 1]])
    assert_gradients_match_differences(net, data, 0)
    w, (m, c), squares = net.weights, np.zeros((2, 6, 3)), []
    peep = w["m.peephole"].reshape(3, 3)

    def normal(block, a):
        standard = (a - a.mean(axis=0)) / np.sqrt(a.var(axis=0) + 1e-4)
        return standard * w[f"m.{block}_scale"] + w[f"m.{block}_shift"]

    for x in data.swapaxes(0, 1):
        i, f, g, o = np.hsplit(x @ w["m.weights"] + m @ w["m.recurrent"], 4)
        admitted = expit(normal("input", i + peep[0] * c)) * np.tanh(normal("candidate", g))
        c = expit(normal("forget", f + peep[1] * c)) * c + admitted
        m = expit(normal("output", o + peep[2] * c)) * np.tanh(c)
        squares.append((m**2).sum(axis=1))
    assert net.gradients(data, training_seed=0)[0] == pytest.approx(np.mean(squares))
    net.fit(X, Adam(), epochs=2)
    assert w["m.output_mean"].all()
    assert_array_equal(copy.deepcopy(net).predict(data), net.predict(data))
