import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_opt import SGD, ConjugateGradient, Monitor, Segmented, counters

X, Y = np.random.default_rng(0).normal(3, 2, size=(2, 33, 5))


def network(dtype="float64", **options):
    normal = L.BatchNorm(L.Dense(L.Input(5), 5, name="h"), name="bn", **options)
    loss = L.SquaredDifference(L.Tanh(normal), L.Input(5, "y"))
    return Network(normal, loss, dtype=dtype, random_state=0)


def statistics(net):
    return np.vstack([net.weights["bn.mean"], net.weights["bn.variance"]])


def test_pitfall_8_a_last_batch_of_one_row():
    net = network("float32").fit({"x": X, "y": Y}, batch_size=16, epochs=20)
    assert all(np.isfinite(values).all() for values in net.weights.values())
    assert net.weights["bn.updates"] == 40  # one row has no variance to contribute
    assert_array_equal(net.predict(X[7:8]), net.predict(X)[7:8])


@pytest.mark.parametrize("stripes", [1, 4])
@pytest.mark.parametrize(("sub_batch", "haste"), [(None, 0), (None, 8), (5, 0), (5, 2)])
def test_training_matches_pytorch(torch, use_stripes, sub_batch, haste, stripes):
    use_stripes(stripes)
    net = network(batch_size=sub_batch, haste=haste)
    names = "h.weights", "h.bias", "bn.scale", "bn.shift"
    w, b, scale, shift = theirs = [torch.tensor(net.weights[n], requires_grad=True) for n in names]
    optimizer, population, updates = torch.optim.SGD(theirs, lr=0.1), 0, 0
    for rows in [slice(0, 20), slice(20, 33)] * 2:
        parts = (torch.tensor(X[rows]) @ w + b).split(sub_batch or 20)
        normal = [
            torch.batch_norm(p, scale[0], shift[0], None, None, True, 0, 1e-4, False) for p in parts
        ]
        optimizer.zero_grad()
        ((torch.cat(normal).tanh() - torch.tensor(Y[rows])) ** 2).sum(1).mean().backward()
        optimizer.step()
        for part in (each.detach().numpy() for each in parts):
            updates += 1
            left = 0.99 * (1 - 1 / updates) ** haste if updates > 1 else 0
            population = left * population + (1 - left) * np.stack([part.mean(0), part.var(0)])
    net.fit({"x": X, "y": Y}, SGD(0.1), batch_size=20, epochs=2, shuffle=False)
    for name, tensor in zip(names, theirs, strict=True):
        assert_allclose(net.weights[name], tensor.detach().numpy(), atol=1e-12)
    assert_allclose(statistics(net), population, rtol=1e-12)
    hidden = (X @ net.weights["h.weights"] + net.weights["h.bias"] - population[0]) / (
        population[1] + 1e-4
    ) ** 0.5
    assert_allclose(net.predict(X), hidden * net.weights["bn.scale"] + net.weights["bn.shift"])


def test_passes_of_a_sub_batch_s_length_change_nothing():
    whole, passes = (
        network(batch_size=5).fit({"x": X, "y": Y}, batch_size=15, epochs=2, max_rows=rows)
        for rows in (None, 5)
    )
    for name, values in whole.weights.items():
        assert_allclose(passes.weights[name], values, atol=1e-7)


def test_a_large_batch_is_normalised_whole():
    x = np.sort(np.random.default_rng(0).normal(size=(3000, 5)), axis=0)
    net = network().fit({"x": x, "y": x}, SGD(0), batch_size=3000)
    assert_allclose(statistics(net)[1], net.predict(x, "h").var(axis=0))


def test_the_population_takes_over_after_its_warm_up(assert_matches_finite_differences):
    net, seen = network(use_population=True, decay=0.5), Monitor(counters.Concatenation(), "output")
    batches = [{"x": X + 10 * step, "y": Y} for step in range(5)]
    net.fit(iter(batches[:4]), SGD(0), monitors=seen)  # log(0.1) / log(0.5) is 3.3
    assert_allclose(seen.counter.value.reshape(4, 33, 5).mean(axis=1), 0, atol=1e-12)
    expected = net.predict(batches[4])
    net.fit(iter(batches[4:]), SGD(0), monitors=seen)
    assert_allclose(seen.counter.value[-33:], expected)
    assert net.weights["bn.updates"] == 5
    assert_matches_finite_differences(net.loss, batches[0])


def test_shared_statistics_see_both_inputs():
    first = L.BatchNorm(L.Input(5), decay=0.75, haste=0, name="bn")
    both = first + first(L.Input(5, "y"))
    net = Network(both, both, dtype="float64").fit({"x": X, "y": Y}, batch_size=33)
    assert_allclose(net.weights["bn.mean"][0], 0.75 * X.mean(0) + 0.25 * Y.mean(0))


def test_freezing_also_holds_the_statistics_and_uses_them():
    net, data = network().fit({"x": X, "y": Y}), {"x": 2 * X, "y": Y}
    before, cost = statistics(net), net.evaluate(data)
    net.fit(data, Segmented({"bn": None, "*": SGD(0)}))
    assert_array_equal(statistics(net), before)
    assert net.loss_curve_ == [pytest.approx(cost)]


def test_asking_for_gradients_changes_no_statistic_and_a_search_does():
    net = network()
    net.gradients({"x": X, "y": Y}, training_seed=0)
    assert net.weights["bn.updates"] == 0
    net.fit({"x": X, "y": Y}, ConjugateGradient(), steps=30)
    assert net.evaluate({"x": X, "y": Y}) == pytest.approx(net.run_.cost)


def test_values_far_from_zero_keep_their_variance():
    normal = L.BatchNorm(L.Input(5), name="bn")
    net = Network(normal, normal).fit(X + 1e4, batch_size=33)
    assert_allclose(net.weights["bn.variance"][0], X.var(0), rtol=1e-3)


def test_a_short_run_ends_with_the_statistics_of_its_end():
    batches = [{"x": X + (step > 50), "y": Y} for step in range(100)]
    net = network().fit(iter(batches), SGD(0))
    assert_allclose(statistics(net)[0], net.predict(X + 1, "h").mean(axis=0), atol=0.02)


def test_statistics_go_on_learning_after_very_many_updates():
    net = network("float32")
    net.weights["bn.updates"][:] = 2**22
    net.fit({"x": X, "y": Y}, SGD(0), batch_size=33, epochs=1000)
    assert net.weights["bn.updates"] == 2**22
    assert_allclose(statistics(net)[0], net.predict(X, "h").mean(axis=0), atol=0.01)
