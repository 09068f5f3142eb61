import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyml_bp.cpu.workload import Workload


@pytest.fixture(scope="session")
def assert_matches_finite_differences():
    def check(net, data):
        rng = np.random.default_rng(1)
        trained = {name: net.weights[name] for name in net.gradients(data)[1]}
        assert trained
        for values in trained.values():
            values[:] = rng.normal(0, 0.3, values.shape)
        cost, gradients = net.gradients(data, training_seed=3)
        for name, values in trained.items():
            direction, costs = rng.normal(size=values.shape), []
            for step in (1e-6, -2e-6):
                values += step * direction
                costs.append(net.gradients(data, training_seed=3)[0])
            values += 1e-6 * direction
            expected, actual = (costs[0] - costs[1]) / 2e-6, np.sum(gradients[name] * direction)
            assert_allclose(actual, expected, rtol=1e-5, atol=1e-8 * (10 + abs(cost)), err_msg=name)

    return check


@pytest.fixture
def use_stripes(monkeypatch):
    return lambda count: monkeypatch.setattr(Workload, "stripes", lambda self, batch: count)
