"""Values, gradients and whole training steps, against finite differences and PyTorch."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_opt import SGD, Adam


@settings(max_examples=40)
@given(
    rows=st.integers(1, 40),
    sizes=st.lists(st.integers(1, 70), min_size=2, max_size=5),
    is_sparse=st.booleans(),
    is_softmax=st.booleans(),
)
def test_perceptrons_of_any_shape_match_finite_differences(
    assert_matches_finite_differences, rows, sizes, is_sparse, is_softmax
):
    rng = np.random.default_rng(sizes)
    x = rng.normal(size=(rows, sizes[0])) * (rng.random((rows, sizes[0])) < 0.4)
    last = L.Dense(L.Input(sizes[0]), sizes[1])
    for size in sizes[2:]:
        last = L.Dense(L.Tanh(last), size)
    if is_softmax:
        loss, y = L.SoftmaxCrossEntropy(last, L.Input(1, "y")), rng.integers(last.size, size=rows)
    else:
        loss, y = L.BinaryCrossEntropy(last, L.Input(last.size, "y")), rng.random((rows, last.size))
    assert_matches_finite_differences(loss, {"x": sparse.csr_array(x) if is_sparse else x, "y": y})


class Twins:
    """One network in pyml and in PyTorch, on the same weights."""

    def __init__(self, torch, dtype, kind):
        rng, functional = np.random.default_rng(0), torch.nn.functional
        hidden = L.ReLU(L.Dense(L.Input(21), 70, name="a"))
        last = L.Dense(L.Sigmoid(L.Dense(L.Tanh(hidden), 33, name="b")), 5, name="c")
        self.data = {"x": rng.normal(size=(50, 21)), "y": rng.random((50, 5))}
        if kind == "softmax":
            self.data["y"] = rng.integers(5, size=50)
            loss, self.peer = L.SoftmaxCrossEntropy(last, L.Input(1, "y")), functional.cross_entropy
        elif kind == "binary":
            loss = L.BinaryCrossEntropy(last, L.Input(5, "y"))
            self.peer = functional.binary_cross_entropy_with_logits
        else:
            loss, self.peer = L.SquaredDifference(last, L.Input(5, "y")), functional.mse_loss
        self.torch, self.net = torch, Network(last, loss, dtype=dtype, random_state=0)
        self.tensors = {
            name: torch.tensor(values.astype(float), requires_grad=True)
            for name, values in self.net.weights.items()
        }

    def their_cost(self, rows=slice(None)):
        x, y = (self.torch.tensor(self.data[name][rows]) for name in "xy")
        w = self.tensors
        hidden = (x @ w["a.weights"] + w["a.bias"]).relu().tanh()
        last = (hidden @ w["b.weights"] + w["b.bias"]).sigmoid() @ w["c.weights"] + w["c.bias"]
        return self.peer(last, y, reduction="sum") / len(x)


@pytest.mark.parametrize("kind", ["softmax", "binary", "squared"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-6), ("float64", 1e-13)])
def test_cost_and_gradients_match_pytorch(torch, kind, dtype, tolerance):
    twins = Twins(torch, dtype, kind)
    expected = twins.their_cost()
    expected.backward()
    cost, gradients = twins.net.gradients(twins.data)
    assert cost == pytest.approx(expected.item(), rel=tolerance)
    for name, tensor in twins.tensors.items():
        assert_allclose(gradients[name], tensor.grad.numpy(), atol=tolerance)


@pytest.mark.parametrize(
    ("optimizer", "peer", "options"),
    [
        (Adam(0.01), "Adam", {"lr": 0.01}),
        (Adam(0.01, beta_1=0), "Adam", {"lr": 0.01, "betas": (0.0, 0.999)}),
        (SGD(0.1, 0.9, nesterov=True), "SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True}),
    ],
)
def test_training_with_a_short_last_batch_matches_pytorch(torch, optimizer, peer, options):
    twins = Twins(torch, "float64", "softmax")
    twins.net.fit(twins.data, optimizer, epochs=3, batch_size=16, shuffle=False)
    theirs = getattr(torch.optim, peer)(twins.tensors.values(), **options)
    for start in [0, 16, 32, 48] * 3:
        theirs.zero_grad()
        twins.their_cost(slice(start, start + 16)).backward()
        theirs.step()
    for name, tensor in twins.tensors.items():
        assert_allclose(twins.net.weights[name], tensor.detach().numpy(), atol=1e-10)


def test_extreme_logits_give_exact_finite_losses():
    logits = L.Input(2) * L.Weight(1, 1, initial=1.0)
    data = {"x": [[1e4, -1e4]], "y": [1], "flags": [[0, 0]]}
    softmax = L.SoftmaxCrossEntropy(logits, L.Input(1, "y"))
    assert Network(logits, softmax).gradients(data)[0] == 2e4
    assert (
        Network(logits, L.BinaryCrossEntropy(logits, L.Input(2, "flags"))).gradients(data)[0] == 1e4
    )
