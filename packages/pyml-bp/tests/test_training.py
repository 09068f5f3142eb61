"""`Network.fit`: batches, hooks, monitors, searches, and going on from a run."""

import copy
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml_array import InputError, load, save
from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_bp.cpu.teams import TeamChooser
from pyml_opt import L2, SGD, Adam, ConjugateGradient, Hook, Monitor, RProp, counters, schedules

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 5))
DATA = {"x": X, "y": X[:, :3].argmax(axis=1)}


def classifier(noisy=True, dtype="float32"):
    hidden = L.Dense(L.Input(5), 8)
    hidden = L.Tanh(L.Dropout(L.BatchNorm(hidden), 0.2) if noisy else hidden, name="hidden")
    logits = L.Dense(hidden, 3)
    loss = L.SoftmaxCrossEntropy(logits, L.Input(1, "y"))
    return Network(L.Softmax(logits), loss, dtype=dtype, random_state=0)


def flat(net):
    return np.concatenate([*net.weights.values()], axis=None)


@pytest.mark.parametrize(
    ("optimizer", "batch_size"),
    [(Adam(schedules.Cosine(0.1, 30)), 16), (ConjugateGradient(), None), (ConjugateGradient(), 30)],
)
def test_a_saved_run_goes_on_as_if_never_stopped(optimizer, batch_size, tmp_path):
    checkpoint = Hook(lambda run: save(run, tmp_path / f"{run.steps}"), steps=10)
    whole = classifier().fit(DATA, optimizer, batch_size=batch_size, steps=25, hooks=[checkpoint])
    later = classifier()
    later.fit(DATA, optimizer, batch_size=batch_size, steps=15, resume=load(tmp_path / "10"))
    assert_array_equal(flat(later), flat(whole))
    assert later.run_.tally == whole.run_.tally
    assert_allclose(later.loss_curve_, whole.loss_curve_, rtol=1e-12)


def test_hooks_and_monitors_change_nothing():
    watched = {"hooks": [lambda run: None], "monitors": Monitor(counters.Mean(), "hidden")}
    plain = classifier().fit(DATA, epochs=3)
    assert_array_equal(flat(classifier().fit(DATA, epochs=3, **watched)), flat(plain))


def test_a_copy_goes_on_as_the_original_does():
    net = classifier().fit(DATA, steps=5)
    twin = copy.deepcopy(net)
    for each in (net, twin):
        each.fit(DATA, Adam(), resume=each.run_).fit(DATA)
    assert_array_equal(flat(twin), flat(net))


def test_an_iterator_of_batches_trains_as_arrays_do():
    batches = ({name: DATA[name][i : i + 16] for name in DATA} for i in range(0, 100, 16))
    streamed = classifier(dtype="float64").fit(batches)
    assert (streamed.run_.reason, streamed.run_.instances) == ("data", 100)
    assert_allclose(
        flat(streamed),
        flat(classifier(dtype="float64").fit(DATA, batch_size=16, shuffle=False)),
        atol=1e-9,
    )


def test_a_bad_batch_loses_no_training():
    net = classifier()
    with pytest.raises(InputError, match="row 0"):
        net.fit(iter([DATA, DATA | {"y": DATA["y"] + 9}]))
    assert_array_equal(flat(net), flat(classifier().fit(iter([DATA]))))


@pytest.mark.cpu
def test_batches_of_many_sizes_share_few_plans(plans_made):
    batches = ({name: DATA[name][:rows] for name in DATA} for rows in [*range(50, 100)] * 2)
    assert len(plans_made(lambda: classifier().fit(batches))) == 5


@pytest.mark.parametrize(("stripes", "max_rows"), [(2, None), (8, None), (1, 5), (4, 9)])
@pytest.mark.parametrize("is_sparse", [False, True])
def test_stripes_and_passes_add_up_to_the_whole_batch(stripes, max_rows, is_sparse, use_stripes):
    def trained(max_rows):
        hidden = L.Dropout(L.Tanh(L.Dense(L.Input(5), 5)))
        gate = L.Dropout(L.Dense(hidden, 1), 0.2)
        loss = L.SquaredDifference(hidden * gate * L.Tanh(L.Weight(1, 5)), L.Input(5, "y"))
        data = {"x": sparse.csr_array(X[:67]) if is_sparse else X[:67], "y": X[-67:]}
        # The last batch has one row, so most of its stripes and passes are empty.
        net = Network(loss, loss, dtype="float64", random_state=0)
        return [*net.fit(data, epochs=2, batch_size=22, max_rows=max_rows).loss_curve_, *flat(net)]

    expected = trained(None)
    use_stripes(stripes)
    assert_allclose(trained(max_rows), expected, atol=1e-12)


def test_a_huge_batch_takes_little_memory(peak_bytes):
    output = L.Dense(L.Tanh(L.Dense(L.Input(1), 500)), 1)
    net, x = Network(output, output * output), RNG.normal(size=(200_000, 1))
    net.fit(x[:2000], RProp())
    assert peak_bytes(lambda: net.fit(x, RProp())) < 200_000 * 500 * 4 / 10
    assert net.run_.steps == 1


def test_monitors_see_inputs_outputs_and_costs_row_for_row():
    net = classifier(noisy=False)
    monitors = [
        Monitor(counters.CrossEntropy(), "y", "output"),
        Monitor(counters.Mean(), "cost"),
        Monitor(counters.Accuracy(), "y", lambda batch: batch["output"].argmax(axis=1)),
    ]
    net.fit(DATA, Adam(0.1), monitors=monitors)
    assert_allclose([each.counter.value for each in monitors[:2]], net.loss_curve_[0], rtol=1e-6)
    monitors[2].counter.reset()
    net.evaluate(iter([DATA, DATA]), monitors)
    assert monitors[2].counter.value == np.mean(net.predict(X).argmax(axis=1) == DATA["y"])


def test_a_hook_can_change_the_rate_and_end_the_run():
    def halt(run):
        run.optimizer = SGD(0, 0.5)

    net = classifier(noisy=False)
    until = Hook(lambda run: run.epochs == 4, epochs=1)
    net.fit(DATA, SGD(0.1, 0.5), hooks=[Hook(halt, epochs=2)], until=until)
    assert (net.run_.reason, net.run_.epochs) == ("until", 4)
    assert_array_equal(flat(net), flat(classifier(noisy=False).fit(DATA, SGD(0.1, 0.5), epochs=2)))


def test_conjugate_gradient_finds_the_ridge_solution():
    output = L.Dense(L.Input(5), 1, name="line")
    net = Network(output, L.SquaredDifference(output, L.Input(1, "y")), dtype="float64")
    net.fit(DATA, ConjugateGradient(), mixins=[L2(0.1)])
    centred, y = X - X.mean(axis=0), DATA["y"] - DATA["y"].mean()
    expected = np.linalg.solve(centred.T @ centred / 100 + 0.1 * np.eye(5), centred.T @ y / 100)
    assert net.run_.reason == "converged"
    assert_allclose(net.weights["line.weights"][:, 0], expected, atol=1e-7)


def test_a_run_of_another_network_or_optimizer_is_refused_and_changes_nothing():
    run, net = classifier().fit(DATA).run_, classifier()
    with pytest.raises(InputError, match="same kind of optimizer"):
        net.fit(DATA, SGD(), resume=run)
    assert_array_equal(flat(net), flat(classifier()))
    with pytest.raises(InputError, match="another network's"):
        classifier(noisy=False).fit(DATA, resume=run)


def test_a_monitor_needs_no_more_data_and_revises_no_statistics():
    def trained(monitors, **more):
        normal = L.BatchNorm(L.Input(5))
        layer = L.Dense(normal, 1)
        net = Network(layer(normal(L.Input(5, "query"))), layer * layer, random_state=0)
        return flat(net.fit(DATA | more, monitors=monitors))

    assert_array_equal(trained([Monitor(counters.Mean(), "cost"), len]), trained([]))
    assert_array_equal(trained(Monitor(counters.Mean(), "output"), query=X + 100), trained([]))


@pytest.mark.parametrize("where", ["monitor", pytest.param("slice", marks=pytest.mark.cpu)])
def test_an_interrupted_run_counts_its_steps_and_goes_on(where, monkeypatch):
    calls, net = itertools.count(), classifier()

    def interrupt(*_):
        if next(calls) == 1:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        if where == "slice":
            patch.setattr(TeamChooser, "choose", lambda *_: interrupt() or (1, 1))
        net.fit(
            DATA, Adam(0.1), batch_size=10, steps=30, monitors=[interrupt] * (where == "monitor")
        )
    assert 0 < net.run_.steps < 30
    net.fit(DATA, steps=30 - net.run_.steps, resume=net.run_)
    assert_array_equal(flat(net), flat(classifier().fit(DATA, Adam(0.1), batch_size=10, steps=30)))


def test_a_fit_that_fails_keeps_the_run_and_an_earlier_run_keeps_its_weights():
    net = classifier(noisy=False).fit(DATA, SGD(0.1))
    first, at_first = net.run_, flat(net)
    second, at_second = net.fit(DATA, resume=first).run_, flat(net)
    for data, optimizer in ({"x": X}, SGD()), (DATA | {"x": X * 1e30}, SGD(1e30, l2=1)):
        with pytest.raises(InputError, match=r"no input 'y'|diverged"):
            net.fit(data, optimizer, resume=first)
        assert net.run_ is second
        assert_array_equal(flat(net), at_second)
    assert_array_equal(flat(net.fit(DATA, SGD(0), resume=first)), at_first)


def test_decay_spares_a_head_that_has_no_loss():
    x = L.Input(5)
    net = Network(L.Dense(x, 1, initial=1.0, name="spare"), L.Dense(x, 1) ** 2).fit(X, Adam(l2=1))
    assert (net.weights["spare.weights"] == 1).all()
