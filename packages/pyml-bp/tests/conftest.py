import pytest

from pyml_bp import Network
from pyml_bp.cpu.runner import Runner


@pytest.fixture(scope="session")
def assert_matches_finite_differences(assert_gradients_match_differences):
    def check(loss, data, training_seed=3):
        net = Network(loss, loss, dtype="float64", random_state=0)
        assert_gradients_match_differences(net, data, training_seed, spread=0.5)

    return check


@pytest.fixture
def plans_made(monkeypatch):
    def record(action):
        plans, construct = [], Runner.__init__
        monkeypatch.setattr(
            Runner,
            "__init__",
            lambda self, *args: (plans.append(args[0]), construct(self, *args))[1],
        )
        action()
        return plans

    return record
