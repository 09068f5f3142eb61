"""Machines against enumeration, and against the same formulas in NumPy."""

import copy
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import expit, logsumexp, softmax

import pyml_array
from pyml_array import InputError
from pyml_bp import CD, DBM, PCD, BoltzmannMachine, Cloud, Sparsity, chunks
from pyml_opt import L2, SGD, Adam, ConjugateGradient, Hook, NormalizedBatch, Segmented

MEANS = CD(hidden_sampling="off")
EXACT = {"dtype": "float64", "random_state": 0}


def scrambled(machine, spread=0.8):
    rng = np.random.default_rng(1)
    for values in machine.weights.values():
        values[:] = rng.normal(0, spread, values.shape)
    return machine


def bits(rows, columns, seed=0):
    return np.random.default_rng(seed).integers(2, size=(rows, columns)).astype(float)


def gradients(machine, data, rate=1.0, **options):
    """The mean gradient of a run, from how far plain descent moves a copy."""
    moved = copy.deepcopy(machine).fit(data, SGD(rate), **{"batch_size": 10**6} | options)
    scale = rate * moved.run_.steps
    return {name: (x - moved.weights[name]) / scale for name, x in machine.weights.items()}


def assert_all_close(actual, expected, tolerance=1e-10):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        assert_allclose(actual[name], np.reshape(values, actual[name].shape), 0, tolerance, name)


class Enumerated:
    """Every state of a small machine. Chunks named "s..." are one-hot, and the others binary."""

    def __init__(self, machine, sizes, visible):
        each = [
            np.eye(size) if name[0] == "s" else list(itertools.product((0.0, 1.0), repeat=size))
            for name, size in sizes.items()
        ]
        columns = zip(*itertools.product(*each), strict=True)
        self.states = dict(zip(sizes, map(np.array, columns), strict=True))
        self.terms = {}
        for name in machine.weights:
            ends = [self.states[x] for x in name.partition(".")[0].split("-")]
            self.terms[name] = np.einsum("ni,nj->nij", *[np.ones((len(ends[0]), 1)), *ends][-2:])
        self.goodness = sum(np.tensordot(self.terms[n], x) for n, x in machine.weights.items())
        self.chances, self.visible = softmax(self.goodness), visible

    def matching(self, data):
        alike = [(data[n][:, None] == self.states[n]).all(axis=2) for n in data]
        return np.all(alike, axis=0)

    def likelihood(self, data):
        return np.log(self.matching(data) @ self.chances).mean()

    def statistics(self, chances):
        return {name: np.tensordot(chances, terms, 1) for name, terms in self.terms.items()}


def restricted():
    visible = [chunks.Sigmoid(3, "v"), chunks.Softmax(3, "s")]
    machine = BoltzmannMachine(visible, chunks.Sigmoid(2, "h"), **EXACT)
    return machine, {"v": 3, "s": 3, "h": 2}, ["v", "s"]


def deep():
    layers = [chunks.Sigmoid(size, name) for size, name in zip((3, 2, 2), "vhg", strict=True)]
    return DBM(layers, **EXACT), {"v": 3, "h": 2, "g": 2}, ["v"]


def general():
    visible, hidden = ([chunks.Sigmoid(2, name) for name in side] for side in ("vu", "hg"))
    clouds = [Cloud("u", "v"), Cloud("g", "h")]
    machine = BoltzmannMachine(visible, hidden, clouds=clouds, without=[("u", "g")], **EXACT)
    return machine, dict.fromkeys("vuhg", 2), ["v", "u"]


def some_data(exact, rows=40):
    picked = np.random.default_rng(3).choice(len(exact.chances), 3).repeat(rows)[::3]
    return {name: exact.states[name][picked] for name in exact.visible}


@pytest.mark.parametrize("make", [restricted, deep, general])
def test_gibbs_samples_follow_the_exact_distribution(make):
    machine, *layout = make()
    exact = Enumerated(scrambled(machine), *layout)
    counts = exact.matching(machine.sample(20_000, 40, seed=0)).sum(axis=0)
    common = exact.chances > 2e-4
    pooled = [[*x[common], x[~common].sum() + 1] for x in (counts, 20_000 * exact.chances)]
    assert stats.chisquare(*pooled).pvalue > 1e-3


def test_samples_given_some_chunks_follow_the_conditional_distribution():
    machine, *layout = general()
    exact, fixed = Enumerated(scrambled(machine), *layout), {"v": np.tile([1.0, 0], (9000, 1))}
    chances = exact.chances * exact.matching(fixed)[0]
    drawn = machine.sample(fixed, 40, seed=0)
    assert set(drawn) == {"u", "h", "g"}
    assert_allclose(exact.matching(drawn | fixed).mean(axis=0), chances / chances.sum(), atol=0.015)


@pytest.mark.parametrize("make", [restricted, deep, general])
def test_the_mean_pcd_gradient_is_the_exact_one(make):
    machine, *layout = make()
    exact = Enumerated(scrambled(machine, 1.2), *layout)
    data = some_data(exact)
    posterior = exact.matching(data) * exact.chances
    clamped = exact.statistics((posterior / posterior.sum(axis=1, keepdims=True)).mean(axis=0))
    if make is not restricted:  # there, the data's side is by definition the mean field's
        means = data | machine.infer(data)
        for name in clamped:
            ends = [means[x] for x in name.partition(".")[0].split("-")]
            clamped[name] = ends[0].mean(axis=0) if len(ends) == 1 else ends[0].T @ ends[1] / 40
    expected = {name: x - clamped[name] for name, x in exact.statistics(exact.chances).items()}
    actual = gradients(machine, data, 1e-9, method=PCD(100), steps=3000)
    assert_all_close(actual, expected, 0.005)


@pytest.mark.parametrize(
    ("make", "method"), [(restricted, CD(2)), (restricted, PCD()), (deep, None), (general, None)]
)
def test_training_raises_the_exact_likelihood(make, method):
    machine, *layout = make()
    data = some_data(Enumerated(machine, *layout))
    curve = [Enumerated(machine, *layout).likelihood(data)]
    for epochs in (10, 500):
        machine.fit(data, SGD(0.1), method=method, epochs=epochs, batch_size=10)
        curve.append(Enumerated(machine, *layout).likelihood(data))
    assert curve[0] < curve[1] < curve[2]
    assert curve[2] > -1.8  # three equally common rows can't do better than -1.1


@pytest.mark.parametrize("make", [restricted, deep])
def test_free_energy_is_exact_or_a_close_upper_bound(make):
    machine, *layout = make()
    exact = Enumerated(scrambled(machine), *layout)
    data = some_data(exact)
    gap = machine.free_energy(data) + logsumexp(exact.goodness, 1, exact.matching(data))
    assert np.abs(gap).max() < 1e-10 if make is restricted else 0 < gap.min() < gap.max() < 0.1


def test_free_energy_of_gaussian_units():
    machine = scrambled(BoltzmannMachine(*(chunks.Gaussian(2, n) for n in "vh"), **EXACT))
    w, v = machine.weights, np.array([[0.3, -2.0]])
    a = v @ w["v-h"] + w["h.bias"]
    expected = np.sum(v**2 / 2 - v * w["v.bias"]) - np.sum(a**2 / 2) - np.log(2 * np.pi)
    assert_allclose(machine.free_energy(v), expected)


@pytest.mark.parametrize(
    ("chunk", "mean"),
    [
        (chunks.Gaussian(6, "h"), lambda a: a),
        (chunks.ReLU(6, "h"), lambda a: np.maximum(a, 0)),
        (chunks.Normalized(6, "h", group_size=3, scale=2), lambda a: 2 * a / a.sum(2)[..., None]),
        (chunks.Softmax(6, "h", group_size=3, scale=5), lambda a: 5 * softmax(a, 2)),
    ],
)
def test_means_with_a_factored_cloud_and_multipliers(chunk, mean):
    cloud = Cloud("h", "visible", rank=2, forward=9, backward=0.5)
    machine, v = scrambled(BoltzmannMachine(4, chunk, clouds=[cloud], **EXACT)), bits(5, 4)
    w = machine.weights
    a = 0.5 * v @ (w["h-visible.a"] @ w["h-visible.b"]).T + w["h.bias"]
    assert_allclose(machine.infer(v)["h"], mean(a.reshape(5, 2, 3)).reshape(5, 6), atol=1e-12)


def test_samples_of_continuous_units_and_counts():
    hidden = [chunks.Gaussian(1, "g"), chunks.ReLU(1, "r"), chunks.Poisson(4, "p", scale=72.3)]
    machine, rates = BoltzmannMachine(1, hidden, **EXACT), np.array([0.3, 9, 13, 50])
    machine.weights["p.bias"][:] = np.log(rates)
    machine.weights["g.bias"][:] = machine.weights["r.bias"][:] = 0.5
    drawn = machine.sample(np.zeros((100_000, 1)), 1, seed=0)
    assert stats.kstest(drawn["g"][:, 0] - 0.5, "norm").pvalue > 1e-3
    assert_allclose(np.mean(drawn["r"] == 0), stats.norm.cdf(-0.5), atol=0.005)
    for counts, rate in zip(drawn["p"].T, rates, strict=True):
        shares = np.bincount(counts.astype(int)).cumsum() / len(counts)
        assert_allclose(shares, stats.poisson.cdf(np.arange(len(shares)), rate), atol=0.005)


def test_poisson_units_keep_each_documents_length():
    machine = scrambled(BoltzmannMachine(chunks.Poisson(5, "words"), 3, **EXACT), 0.2)
    counts = np.random.default_rng(0).poisson(2, (7, 5))
    for table in (counts, sparse.csr_array(counts)):
        assert_allclose(machine.reconstruct(table)["words"].sum(axis=1), counts.sum(axis=1))
    drawn = machine.sample({"words.scale": np.full(2000, 30)}, 3, seed=0)["words"]
    assert_allclose(drawn.sum(axis=1).mean(), 30, rtol=0.02)
    with pytest.raises(InputError, match="no chain can persist"):
        machine.fit(counts, method=PCD())


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("optimizer", [None, SGD(0.1)])
def test_normalized_units_learn_shares(bias, optimizer):
    shares = np.random.default_rng(0).dirichlet(np.ones(30), 300)
    for seed in range(4):
        machine = BoltzmannMachine(chunks.Normalized(30, "v"), 8, bias=bias, random_state=seed)
        assert machine.fit(shares, optimizer, epochs=50).evaluate(shares)["v rmse"] < 0.034


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_normalized_units_learn_the_shares_of_any_total(form):
    shares = np.random.default_rng(0).dirichlet(np.ones(30), 100)
    machine = BoltzmannMachine(chunks.Normalized(30, "v"), 8, **EXACT)
    assert_all_close(gradients(machine, form(shares / 2)), gradients(machine, shares))


@pytest.mark.parametrize("kind", [chunks.Poisson, chunks.Normalized])
@pytest.mark.parametrize("given", [{}, {"w.scale": [40, 40]}])
def test_gaps_keep_their_share_of_a_group(kind, given):
    machine = BoltzmannMachine(kind(4, "w", group_size=2, scale=None), 2, **EXACT)
    machine.weights["w-hidden"][:], row = 0, np.array([10, 30, 20, 20])
    machine.weights["w.bias"][:] = np.log(row) if kind is chunks.Poisson else row
    data = {"w": np.where([[1, 0, 0, 0], [0, 1, 1, 0]], row, np.nan)} | given
    assert_allclose(machine.reconstruct(data)["w"], [row, row])
    assert machine.evaluate(data)["w rmse"] < 1e-12
    assert_allclose(gradients(machine, data, method=MEANS)["w.bias"], 0, atol=1e-12)


@pytest.mark.parametrize("scale", [1, None])
def test_softmax_samples_with_gaps_are_unbiased(scale):
    machine = BoltzmannMachine(chunks.Softmax(4, "w", scale=scale), 2, **EXACT)
    machine.weights["w-hidden"][:], shares = 0, np.array([0.1, 0.2, 0.3, 0.4])
    machine.weights["w.bias"][:] = np.log(shares)
    rows = np.tile(np.where([1, 1, 0, 0], shares, np.nan), (20_000, 1))
    found = gradients(machine, rows, method=CD(visible_sampling="on"))
    assert_allclose(found["w.bias"], 0, atol=0.01)


def test_mean_field_follows_the_schedule_for_each_row():
    clouds, limits = [Cloud("hidden", "hidden")], {"n_sweeps": 6, "n_damped": 30, "tolerance": 1e-3}
    machine, v = scrambled(BoltzmannMachine(4, 5, clouds=clouds, **limits, **EXACT), 2), bits(30, 4)
    w, expected, sweeps = machine.weights, np.zeros((30, 5)), set()
    lateral = (w["hidden-hidden"] + w["hidden-hidden"].T) * (1 - np.eye(5))
    for h, drive in zip(expected, v @ w["visible-hidden"] + w["hidden.bias"], strict=True):
        for sweep in range(36):
            h += (change := (expit(drive + h @ lateral) - h) * (1 if sweep < 6 else 0.1))
            if np.abs(change).mean() < 1e-3:
                break
        sweeps.add(sweep)
    assert min(sweeps) < 6 < max(sweeps)
    assert_allclose(machine.infer(v)["hidden"], expected, atol=1e-12)
    with pytest.raises(InputError, match="cloud to itself"):
        machine.fit(v)


def plain_cd(w, v, importance, k=1):
    present, v = ~np.isnan(v), np.nan_to_num(v)
    h = later = expit(v @ w["visible-hidden"] + w["hidden.bias"])
    for _ in range(k):
        again = expit(later @ w["visible-hidden"].T + w["visible.bias"]) * present
        later = expit(again @ w["visible-hidden"] + w["hidden.bias"])
    share = importance / len(v)
    return {
        "visible-hidden": again.T * share @ later - v.T * share @ h,
        "visible.bias": share @ (again - v),
        "hidden.bias": share @ (later - h),
    }


@settings(max_examples=15)
@given(
    *[st.integers(2, 40)] * 3, st.integers(1, 3), st.sampled_from([np.asarray, sparse.csr_array])
)
def test_cd_with_gaps_and_importances(rows, visible, hidden, k, form):
    machine, rng = scrambled(BoltzmannMachine(visible, hidden, **EXACT)), np.random.default_rng(k)
    v, importance = bits(rows, visible), rng.random(rows) * 3
    v[rng.random(v.shape) < 0.3 * (k > 1)] = np.nan
    data, method = {"visible": form(v), "importance": importance}, CD(k, hidden_sampling="off")
    expected = plain_cd(machine.weights, v, importance, k)
    assert_all_close(gradients(machine, data, method=method), expected)


def test_stripes_and_passes_change_nothing(use_stripes):
    use_stripes(2)
    machine, v = scrambled(BoltzmannMachine(6, 4, **EXACT)), bits(2500, 6)
    expected = plain_cd(machine.weights, v, np.ones(2500))
    assert_all_close(gradients(machine, v, method=MEANS), expected)


def test_pcd_follows_importances_and_spares_what_is_missing():
    machine, v = scrambled(BoltzmannMachine(4, 3, **EXACT)), bits(8, 4)
    for has_gaps in (False, True):
        v[:, 0] = np.nan if has_gaps else 1
        weighted = gradients(machine, {"visible": v, "importance": [4, 0] * 4}, method=PCD())
        kept = gradients(machine, v[::2], method=PCD())
        assert_all_close(weighted, {name: 2 * each for name, each in kept.items()})
    assert not kept["visible-hidden"][0].any()
    assert kept["visible.bias"][0, 0] == 0


def test_normalized_batches_count_the_values_that_are_present():
    machine, v = scrambled(BoltzmannMachine(4, 3, **EXACT)), bits(8, 4)
    v[2:, 0], before = np.nan, machine.weights["visible-hidden"].copy()
    expected = plain_cd(machine.weights, v, np.ones(8))["visible-hidden"] * [[4], [1], [1], [1]]
    machine.fit(v, NormalizedBatch(SGD(1)), method=MEANS)
    assert_allclose(before - machine.weights["visible-hidden"], expected)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("ends", [("visible", "hidden"), ("hidden", "visible")])
@pytest.mark.parametrize("rank", [None, 2])
def test_sparsity_and_factored_gradients(exact, ends, rank):
    machine = BoltzmannMachine(5, 3, clouds=[Cloud(*ends, rank=rank)], **EXACT)
    w, v, name = dict(scrambled(machine).weights), bits(9, 5), "-".join(ends)
    whole = w[f"{name}.a"] @ w[f"{name}.b"] if rank else w[name]
    turned = (lambda x: x) if ends[0] == "visible" else np.transpose
    expected = plain_cd(w | {"visible-hidden": turned(whole)}, v, np.ones(9))
    excess = expit(v @ turned(whole) + w["hidden.bias"]) - 0.1
    pull = 3 * (0.2 + 0.36) / 2  # the cost, times the running mean's share in two steps
    product = v.T @ excess / 9 if exact else np.outer(v.mean(axis=0), excess.mean(axis=0))
    expected["hidden.bias"] += pull * excess.mean(axis=0)
    slope = turned(expected.pop("visible-hidden") + pull * product)
    if rank:
        expected |= {f"{name}.a": slope @ w[f"{name}.b"].T, f"{name}.b": w[f"{name}.a"].T @ slope}
    else:
        expected[name] = slope
    sparsity = Sparsity(0.1, 3, 0.8, exact=exact)
    actual = gradients(machine, v, 1e-8, method=MEANS, sparsity=sparsity, steps=2)
    assert_all_close(actual, expected, 1e-6)


def test_sampling_decides_what_the_statistics_count():
    machine, v = scrambled(BoltzmannMachine(20, 30, **EXACT), 0.3), bits(1, 20)
    for seen, unseen in ("on", "half"), ("half", "on"):
        found = gradients(machine, v, method=CD(visible_sampling=seen, hidden_sampling=unseen))
        for name, how in ("visible.bias", seen), ("hidden.bias", unseen):
            assert np.allclose(found[name], found[name].round()) == (how == "on")


def temporal():
    given = [chunks.Temporal(3, "past", "hidden"), chunks.Conditioning(2, "c")]
    hidden = [chunks.Sigmoid(3, "hidden"), chunks.Constant("one")]
    return scrambled(BoltzmannMachine([chunks.Sigmoid(4, "v"), *given], hidden, **EXACT))


def test_a_temporal_chunk_holds_the_previous_means():
    machine, data = temporal(), {"v": bits(11, 4), "c": bits(11, 2, 1), "start": np.arange(11) == 8}
    w, past = machine.weights, np.zeros((12, 3))
    assert "one-v" in w and "v.bias" not in w  # noqa: PT018
    drive = data["v"] @ w["v-hidden"] + data["c"] @ w["c-hidden"] + w["hidden.bias"]
    for t in range(11):
        past[t + 1] = expit(drive[t] + (t != 8) * past[t] @ w["past-hidden"])
    assert_allclose(machine.infer(data)["hidden"], past[1:])
    # In batches of 3, training goes through three stretches at once, from rows 0, 4 and 8.
    cut = data | {"start": np.arange(11) % 4 == 0}
    order = [0, 4, 8, 1, 5, 9, 2, 6, 10, 3, 7]
    fed = {name: x[order] for name, x in (data | {"past": machine.infer(cut)["past"]}).items()}
    options = {"method": MEANS, "batch_size": 3, "epochs": 2}
    expected = gradients(machine, fed, 1e-8, shuffle=False, **options)
    assert_all_close(gradients(machine, data, 1e-8, **options), expected, 1e-6)
    with pytest.raises(InputError, match="no 'c'"):
        machine.infer(data["v"])


def test_monitors_measure_against_the_input_and_hide_the_label():
    machine = BoltzmannMachine([chunks.Sigmoid(6, "v"), chunks.Label(3, "y")], 8, **EXACT)
    y = np.arange(90) % 3
    data = {"v": np.eye(3)[y].repeat(2, axis=1), "y": np.where(np.arange(90) < 80, y, np.nan)}
    assert machine.evaluate(data)["y cross-entropy"] == pytest.approx(np.log(3), abs=0.01)
    machine.fit(data, Adam(0.05), method=CD(3), epochs=40)
    found, guess = machine.evaluate(data), machine.infer(data["v"])["y"]
    assert found["y accuracy"] == 1
    assert found["y cross-entropy"] == pytest.approx(-np.log(guess[range(80), y[:80]]).mean(), 1e-4)
    error = machine.reconstruct(data)["v"] - data["v"]
    assert found["v rmse"] == pytest.approx(np.sqrt(np.mean(error**2)))
    machine.fit(data, SGD(0), method=CD(3), monitors=(monitors := machine.monitors()))
    assert_allclose([each.counter.value for each in monitors], list(found.values()))


def test_a_saved_run_goes_on_with_its_chains(tmp_path):
    whole, v = deep()[0], bits(50, 3)
    options = {"sparsity": Sparsity(0.2, 0.1, 0.9), "mixins": [L2(0.01)], "batch_size": 8}
    part = pickle.loads(pickle.dumps(whole)).fit(v, Adam(0.01), epochs=2, **options)
    whole.fit(v, Adam(0.01), epochs=5, **options)
    for name, each in ("machine", part), ("run", part.run_):
        pyml_array.save(each, tmp_path / name)
    loaded, run = (pyml_array.load(tmp_path / name) for name in ("machine", "run"))
    assert_all_close(loaded.infer(v), part.infer(v), 0)
    for machine, earlier in (loaded, run), (part, part.run_):
        machine.fit(v, Adam(0.01), epochs=3, resume=earlier, mixins=options["mixins"])
        assert_all_close(machine.weights, whole.weights, 0)


@pytest.mark.parametrize("method", [CD(5, hidden_sampling="on"), PCD(20, n_gibbs=2)])
def test_a_resumed_run_keeps_its_method(method):
    whole, part, v = BoltzmannMachine(6, 4, **EXACT), BoltzmannMachine(6, 4, **EXACT), bits(8, 6)
    options = {"optimizer": SGD(0.1, 0.9), "method": method, "sparsity": Sparsity(0.2, 0.1, 0.9)}
    whole.fit(v, steps=4, **options)
    second = part.fit(v, steps=1, **options).fit(v, steps=1, resume=part.run_).run_
    for _ in range(2):  # later steps leave an earlier run as it was
        part.fit(v, steps=1, resume=second).fit(v, steps=1, resume=part.run_)
        assert_all_close(part.weights, whole.weights, 0)
    with pytest.raises(InputError, match="Go on with those"):
        part.fit(v, resume=part.run_, method=PCD(7))


def test_freezing_all_other_weights_leaves_the_chains_running():
    optimizer = Segmented({"visible-hidden": SGD(0.1), "*": None})
    machine = BoltzmannMachine(6, 4, **EXACT).fit(bits(8, 6), optimizer, method=PCD())
    assert machine.run_.x["hidden.particles"].any()


def test_frames_go_by_name_and_iterators_may_have_gaps_later(tmp_path):
    frame = pd.DataFrame(bits(8, 3), columns=[*"abc"])
    gappy = frame.assign(b=np.nan)
    streamed = BoltzmannMachine(3, 2, **EXACT).fit(iter([frame, gappy]), SGD(1), method=MEANS)
    stepped = BoltzmannMachine(3, 2, **EXACT)
    for batch in (frame, gappy):
        stepped.fit(batch, SGD(1), method=MEANS)
    pyml_array.save(streamed, tmp_path / "machine")
    shuffled = pyml_array.load(tmp_path / "machine").infer(frame[[*"cab"]])
    assert_all_close(shuffled, stepped.infer(frame))


def test_threads_change_no_result():
    outcomes, v = [], bits(400, 200)
    try:
        for threads in (1, 2):
            pyml_array.set_threads(threads)
            machine = DBM([200, 300, 200], **EXACT).fit(v, SGD(0.1), batch_size=200)
            outcomes.append({**machine.weights, **machine.sample(150, 9, seed=0)})
    finally:
        pyml_array.set_threads(None)
    assert_all_close(*outcomes, 0)


def test_divergence_leaves_the_machine_as_it_was():
    machine = BoltzmannMachine(*(chunks.Gaussian(4, name) for name in "vh"), **EXACT)
    before = {name: values.copy() for name, values in machine.weights.items()}
    with pytest.raises(InputError, match="diverged at step"):
        machine.fit(100 * bits(50, 4), SGD(1), epochs=50, hooks=[Hook(id, epochs=1)])
    assert_all_close(machine.weights, before, 0)
    assert machine.run_ is None


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda m: m.fit(255 * bits(4, 3)), "from 0 to 1, but row 0 has 255"),
        (lambda m: m.infer({"vv": bits(4, 3)}), "no chunk 'vv'"),
        (lambda m: m.infer(bits(4, 2)), r"must be \(rows, 3\)"),
        (lambda m: m.infer({"v": bits(4, 3), "h": bits(5, 2)}), "equally many rows"),
        (lambda m: m.fit({"v": bits(4, 3), "h": bits(4, 2)}), "hidden chunk.*without="),
        (lambda m: m.fit({"v": bits(2, 3), "importance": [1, -1]}), "row 1 has -1"),
        (lambda m: m.fit(bits(4, 3), ConjugateGradient()), "no cost"),
        (lambda m: m.fit(bits(4, 3), method=CD()), r"Use PCD\(\)"),
        (lambda m: m.fit(bits(4, 3), sparsity=Sparsity(0, 1, 0, chunk="x")), "fits no chunk"),
        (lambda m: m.fit(iter([])), "no batch"),
        (lambda m: m.sample(10**13), "memory"),
        (lambda m: BoltzmannMachine(10**7, 10**7), "memory"),
        (lambda m: BoltzmannMachine(2, 2, without=[("visible", "hidden")]), "has no cloud"),
        (lambda m: BoltzmannMachine(2, chunks.Sigmoid(2, "visible")), "is taken"),
        (lambda m: BoltzmannMachine(2, chunks.ReLU(2, "r")).free_energy([[0, 1]]), "no energy"),
        (lambda m: BoltzmannMachine(chunks.Label(3, "y"), 2).infer([0, 3]), "row 1 has 3"),
        (lambda m: DBM([2, 2, 2], clouds=[Cloud("visible", "hidden2")]), "neighbouring"),
        (lambda m: chunks.Softmax(5, "s", group_size=2), "groups of 2"),
        (lambda m: PCD(visible_sampling="yes"), "visible_sampling"),
    ],
)
def test_mistakes_are_named(action, message):
    with pytest.raises(InputError, match=message):
        action(deep()[0])


def mixed():
    visible = [chunks.Poisson(4, "v", scale=20), chunks.Label(2, "c")]
    hidden = [chunks.Sigmoid(20, "h"), chunks.ReLU(3, "r"), chunks.Gaussian(1, "g")]
    clouds = [Cloud("h", "r"), Cloud("v", "h", rank=2)]
    return BoltzmannMachine(visible, hidden, clouds=clouds, **EXACT)


@pytest.mark.parametrize("make", [mixed, temporal])
def test_the_gpu_agrees_with_the_cpu(gpu, make):
    outcomes, data = [], {"v": bits(7, 4), "c": np.eye(2)[np.arange(7) % 2]}
    data["v"][1, 2] = np.nan
    for device in ("cpu", "cuda"):
        machine = make()
        machine.device = device
        machine.fit(data, SGD(0.01), sparsity=Sparsity(0.1, 0.1, 0.9), batch_size=4, epochs=2)
        drawn = (
            machine.sample({"c": data["c"]}, 3, seed=0) if make is mixed else machine.infer(data)
        )
        outcomes.append({**machine.run_.x, **drawn})
    assert_all_close(*outcomes, 1e-9)
    assert_array_equal(data["v"][1, 2], np.nan)
