import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyml_array import InputError
from pyml_opt import SGD, Adam, OptimizerState

PEERS = [
    (SGD(0.05), "SGD", {"lr": 0.05}),
    (SGD(0.05, momentum=0.8), "SGD", {"lr": 0.05, "momentum": 0.8}),
    (SGD(0.05, 0.8, nesterov=True), "SGD", {"lr": 0.05, "momentum": 0.8, "nesterov": True}),
    (Adam(), "Adam", {}),
    (Adam(0.1, 0.0, 0.9, 1e-2), "Adam", {"lr": 0.1, "betas": (0.0, 0.9), "eps": 1e-2}),
]


@pytest.mark.parametrize(("optimizer", "peer", "options"), PEERS)
def test_steps_match_pytorch(torch, optimizer, peer, options):
    rng = np.random.default_rng(0)
    weights, state = rng.normal(size=(3, 4)), OptimizerState()
    tensor = torch.tensor(weights, requires_grad=True)
    theirs = getattr(torch.optim, peer)([tensor], **options)
    for gradient in rng.normal(size=(25, 3, 4)):
        optimizer.update(weights, gradient, state)
        tensor.grad = torch.tensor(gradient)
        theirs.step()
    assert_allclose(weights, tensor.detach().numpy(), rtol=1e-12)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (SGD, "learning_rate", -1),
        (SGD, "momentum", 1.5),
        (SGD, "nesterov", "yes"),
        (Adam, "learning_rate", np.nan),
        (Adam, "beta_2", 1),
        (Adam, "epsilon", 0),
    ],
)
def test_bad_settings_are_named(kind, name, value):
    with pytest.raises(InputError, match=name):
        kind(**{name: value})


def test_a_gradient_is_never_broadcast():
    with pytest.raises(InputError, match=r"\(3,\).*\(2, 3\)"):
        SGD().update(np.zeros((2, 3)), np.ones(3), OptimizerState())


def test_whole_weights_are_refused_rather_than_truncated():
    with pytest.raises(InputError, match="array of floats"):
        SGD().update(np.array([3, -2]), np.ones(2), OptimizerState())
