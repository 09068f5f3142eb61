import copy
import itertools
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import rosen, rosen_der

import pyml_opt as O
from pyml_array import ConvergenceWarning, InputError, load, save
from pyml_opt import SGD, Adam, ConjugateGradient, DiffFunction, Hook, Monitor, counters, minimize

ROSENBROCK = DiffFunction(rosen, rosen_der)
RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(50, 3)), RNG.normal(size=50)
LINE = DiffFunction(
    lambda w, a, b: (a @ w - b) ** 2, lambda w, a, b: 2 * a.T @ (a @ w - b) / len(b)
)
SOLUTION = np.linalg.lstsq(A, B)[0]


@pytest.mark.parametrize("start", [[-1.2, 1], [0, 0], np.zeros(10)])
@pytest.mark.parametrize("objective", [ROSENBROCK, DiffFunction(rosen)], ids=["given", "numeric"])
def test_conjugate_gradient_solves_rosenbrock(objective, start):
    run = minimize(objective, start, ConjugateGradient())
    assert run.reason == "converged"
    assert_allclose(run.x, 1, atol=1e-8, rtol=0)
    assert run.cost == rosen(run.x) < 1e-16


@settings(max_examples=30)
@given(size=st.integers(1, 12), seed=st.integers(0, 999), scale=st.sampled_from([1e-3, 1, 1e6]))
def test_every_search_meets_the_wolfe_powell_conditions(size, seed, scale):
    rng = np.random.default_rng(seed)
    matrix, start = rng.normal(size=(2 * size, size)), rng.normal(size=size)
    objective = DiffFunction(
        lambda x: scale * np.cosh(matrix @ x).sum(),
        lambda x: scale * matrix.T @ np.sinh(matrix @ x),
    )
    path = [start]
    run = minimize(objective, start, ConjugateGradient(), hooks=[lambda r: path.append(r.x.copy())])
    assert run.reason == "converged"
    assert_allclose(run.x, 0, atol=1e-5)
    for x, following in itertools.pairwise(path):
        slope = objective.gradient(x) @ (following - x)
        if slope < -1e-6 * scale:
            assert objective.f(following) <= objective.f(x) + 0.05 * slope
            assert abs(objective.gradient(following) @ (following - x)) <= -0.1 * slope


@pytest.mark.parametrize("far", [1e-6, 1e15])
def test_a_minimum_at_any_distance_is_found(far):
    objective = DiffFunction(
        lambda x: np.hypot(far, x - far).sum(), lambda x: (x - far) / np.hypot(far, x - far)
    )
    assert minimize(objective, 0, ConjugateGradient()).x == pytest.approx(far, rel=1e-6)


def test_a_quadratic_takes_about_as_many_searches_as_it_has_dimensions():
    run = minimize(
        LINE, np.zeros(3), ConjugateGradient(flatness=1e-4, decrease=1e-5), (A, B), steps=3
    )
    assert_allclose(run.x, SOLUTION, atol=1e-5)


@pytest.mark.parametrize("optimizer", [SGD(0.1), ConjugateGradient()])
def test_the_manual_s_examples(optimizer):
    assert minimize(np.sin, 0, optimizer).x == pytest.approx(-math.pi / 2)
    distance, samples = (
        DiffFunction(lambda y, x: (x - y) ** 2),
        np.random.default_rng(0).normal(10, size=(100, 10)),
    )
    assert minimize(distance, 0, optimizer, iter(samples)).x == pytest.approx(10, abs=0.6)
    run = minimize(distance, 0, optimizer, range(6))
    assert (run.x, run.cost) == pytest.approx((2.5, np.var(range(6))))


@pytest.mark.parametrize("optimizer", [SGD(), ConjugateGradient()])
def test_pitfall_7_nan_is_not_convergence(optimizer):
    for objective in (lambda x: math.nan, DiffFunction(np.sum, lambda x: x * np.nan)):
        with pytest.raises(InputError, match="NaN or infinite"):
            minimize(objective, [1], optimizer)


@pytest.mark.parametrize("log", [np.log, math.log])
@pytest.mark.parametrize("gradient", [None, lambda x: 1 - 1 / x])
def test_pitfall_7_a_search_steps_back_from_outside_the_domain(log, gradient):
    tried = []
    run = minimize(
        DiffFunction(lambda x: tried.append(x) or x - log(x), gradient), 8, ConjugateGradient()
    )
    assert min(tried) < 0
    assert (run.x, run.cost) == pytest.approx((1, 1))


@pytest.mark.parametrize("steps", [78, 500])
def test_pitfall_7_divergence_names_the_step_and_the_rate(steps):
    with pytest.raises(InputError, match=r"diverged at step 7[89], with a learning rate of 50\.5"):
        minimize(DiffFunction(np.square, lambda x: 2 * x), 1, SGD(50.5), steps=steps)


@pytest.mark.parametrize(
    "objective",
    [
        np.sum,
        DiffFunction(rosen, lambda x: -rosen_der(x)),
        DiffFunction(lambda x: rosen(x + 2), lambda x: rosen_der(x + 2)[::-1]),
        DiffFunction(lambda x: np.nan if x.any() else 1, np.exp),
    ],
    ids=["no minimum", "wrong sign", "swapped gradient", "finite only at the start"],
)
def test_a_search_that_gets_nowhere_says_so(objective):
    with pytest.warns(ConvergenceWarning, match="stalled"):
        assert minimize(objective, [0, 0], ConjugateGradient()).reason == "stalled"


def test_descent_without_a_limit_converges_or_warns():
    run = minimize(LINE, np.zeros(3), SGD(0.1, l2=0.2), {"a": sparse.coo_array(A), "b": B})
    assert run.reason == "converged"
    assert_allclose(run.x, np.linalg.solve(A.T @ A + 5 * np.eye(3), A.T @ B), atol=1e-7)
    with pytest.warns(ConvergenceWarning, match="10,000 steps"):
        minimize(DiffFunction(np.sum, np.ones_like), 0, SGD())


@pytest.mark.parametrize(
    ("limits", "reason", "steps", "instances", "epochs"),
    [
        ({}, "epochs", 4, 50, 1),
        ({"steps": 9, "epochs": 5}, "steps", 9, 116, 2),
        ({"instances": 60}, "instances", 5, 66, 1),
        ({"epochs": 3}, "epochs", 12, 150, 3),
        ({"until": lambda run: run.instances > 100}, "until", 9, 116, 2),
    ],
)
def test_limits(limits, reason, steps, instances, epochs):
    run = minimize(LINE, np.zeros(3), SGD(), (A, B), batch_size=16, **limits)
    assert (run.reason, *run.tally) == (reason, steps, instances, epochs)
    assert run.cost == pytest.approx(np.mean((A @ run.x - B) ** 2))


def test_each_epoch_takes_every_row_once_in_a_new_order():
    seen = Monitor(counters.Concatenation(), 0)
    minimize(lambda x, rows: x * x, 0, SGD(), np.arange(50), batch_size=16, epochs=2, monitors=seen)
    first, second = seen.counter.value.reshape(2, 50)
    assert sorted(first) == sorted(second) == list(range(50)) != list(first) != list(second)


def test_an_iterator_loses_no_batch_between_calls():
    batches = iter([(A[i : i + 10], B[i : i + 10]) for i in range(0, 50, 10)])
    run = minimize(LINE, minimize(LINE, np.zeros(3), Adam(), batches, steps=2), Adam(), batches)
    assert_array_equal(
        run.x, minimize(LINE, np.zeros(3), Adam(), (A, B), batch_size=10, shuffle=False).x
    )
    with pytest.raises(InputError, match="used up"):
        minimize(LINE, run, Adam(), batches)


def test_hooks_come_at_their_periods_and_ends():
    def calls(**when):
        seen = []
        hook = Hook(lambda run: seen.append(run.steps), **when)
        minimize(LINE, np.zeros(3), SGD(), (A, B), batch_size=16, steps=10, hooks=[hook])
        return seen

    assert calls(steps=3, at_start=True, at_finish=True) == [0, 3, 6, 9, 10]
    assert calls(steps=5, at_finish=True) == [5, 10]
    assert calls(instances=40) == [3, 6, 10]
    assert calls(epochs=1) == [4, 8]
    assert calls(at_start=True) == [0]


@pytest.mark.parametrize("optimizer", [SGD(0.1), ConjugateGradient()])
def test_a_hook_may_move_the_weights(optimizer):
    def displace(run):
        run.x += 5 * (run.steps == 2)

    assert_allclose(
        minimize(LINE, np.zeros(3), optimizer, (A, B), hooks=[displace]).x, SOLUTION, atol=1e-7
    )


def test_a_report_prints_the_counters_and_resets_them(capsys):
    monitor, report = Monitor(counters.Mean(data="training"), "cost"), Hook(O.Run.report, epochs=1)
    run = minimize(
        LINE, np.zeros(3), SGD(), (A, B), batch_size=16, epochs=2, monitors=monitor, hooks=report
    )
    assert capsys.readouterr().out.splitlines()[2:] == [
        "after 100 instances",
        f"training mean: {run.costs[1]:.4e} (50)",
    ]


@pytest.mark.parametrize(
    ("optimizer", "batch_size"),
    [
        (Adam(O.schedules.Cosine(0.1, 30)), 16),
        (O.PerWeight(O.RProp(), 20), 16),
        (ConjugateGradient(), 16),
        (ConjugateGradient(), None),
    ],
)
def test_a_saved_run_goes_on_as_if_never_stopped(optimizer, batch_size, tmp_path):
    objective = DiffFunction(lambda w, a, b: (a @ w["line"] - b) ** 4 + rosen(w["line"]))

    def run(start, steps):
        return minimize(
            objective, start, optimizer, (A, B), batch_size=batch_size, steps=steps, random_state=0
        )

    first = run({"line": np.zeros(3)}, 5)
    save(first, tmp_path / "run")
    whole = run({"line": np.zeros(3)}, 11)
    for start in (load(tmp_path / "run"), pickle.loads(pickle.dumps(first)), first, first):
        later = run(start, 6)
        assert_array_equal(later.x["line"], whole.x["line"])
        assert (later.tally, later.costs, later.cost) == (whole.tally, whole.costs, whole.cost)


def test_the_caller_s_arrays_are_safe_from_the_run_and_the_run_from_the_function():
    def careless(x):
        x -= 3
        return (x * x).sum()

    start = np.zeros(2, np.float32)
    before = copy.copy(start)
    assert_allclose(minimize(careless, start, SGD(0.25), steps=50).x, 3)
    assert_array_equal(start, before)


def test_segmented_can_freeze_weights_for_a_search():
    frozen = O.Segmented({"a": None, "b": ConjugateGradient()})
    run = minimize(lambda w: (w["a"] - 1) ** 2 + (w["b"] - w["a"]) ** 2, {"a": 4, "b": 0}, frozen)
    assert (run.x["a"], run.x["b"]) == pytest.approx((4, 4))


def test_the_gradient_checker_tells_right_from_wrong():
    assert O.check_gradient(ROSENBROCK, RNG.normal(size=5)) < 1e-8
    assert O.check_gradient(LINE, np.ones(3, np.float32), (A, B)) < 1e-8
    assert O.check_gradient(DiffFunction(rosen, lambda x: rosen_der(x) * [1, 1.01]), [0, 1]) > 1e-3
    lopsided = DiffFunction(lambda x: 1e9 * x[0] ** 2 + x[1] ** 2, lambda x: [2e9, -2] * x)
    tiny = DiffFunction(lambda x: 1e-10 * rosen(x), lambda x: -1e-10 * rosen_der(x))
    assert O.check_gradient(tiny, [0, 1]) > 1
    assert O.check_gradient(lopsided, [0.1, 1]) > 1
    assert O.check_gradient(ROSENBROCK, [1, 1]) == 0
    with pytest.raises(InputError, match="with a gradient"):
        O.check_gradient(DiffFunction(rosen), [0, 1])


def test_the_gradient_checker_looks_twice_only_at_entries_that_differ():
    calls = []

    def cost(w):
        calls.append(w)
        return np.sin(1e4 * w["steep"]) + (w["flat"] ** 2).sum()

    def gradient(w):
        return {"flat": 2 * w["flat"], "steep": 1e4 * np.cos(1e4 * w["steep"])}

    start = {"flat": np.ones((3, 4)), "steep": 1}
    assert O.check_gradient(DiffFunction(cost, gradient), start) == 0
    assert len(calls) == 1 + 2 * 12 + 4


def test_an_objective_may_write_every_gradient_into_the_same_array():
    gradient = np.zeros(2)
    bowl = DiffFunction(lambda x: (x @ x, np.multiply(x, 2, out=gradient)), True)
    assert O.check_gradient(bowl, [0, 1e-3]) == 0
    run = minimize(bowl, [4, 8], SGD(0.25), steps=2, monitors=lambda _: bowl.f(np.ones(2)))
    assert_allclose(run.x, [1, 2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"objective": DiffFunction(np.sum, lambda x: np.ones(1))}, r"shape \(2,\).*shape \(1,\)"),
        ({"objective": np.square}, r"one real number, but it returned float64 of shape \(2,\)"),
        ({"objective": lambda x: None}, "returned None"),
        ({"objective": DiffFunction(np.sum, True)}, "the cost and the gradient"),
        ({"objective": lambda x: (1, x)}, "gradient=True"),
        ({"data": [A, B]}, "as a tuple"),
        ({"objective": lambda x, cost: 1, "data": {"cost": B}, "monitors": print}, "rename"),
        ({"objective": 3}, "f must be a function"),
        ({"x0": [1, np.nan]}, "NaN"),
        ({"x0": []}, "empty"),
        ({"data": (A, B[:3])}, r"\(50, 3\), \(3,\)"),
        ({"data": [{"a": A}]}, r"iter\(batches\)"),
        ({"data": iter([A]), "epochs": 2}, "takes no epochs"),
        ({"data": A, "batch_size": 5, "tolerance": 1}, "all rows"),
        ({"steps": 0}, "steps must be"),
        ({"hooks": [3]}, "a hook must be"),
        ({"monitors": Monitor(counters.Mean(), "costs")}, "Did you mean 'cost'"),
        ({"monitors": counters.Mean()}, "must be a Monitor"),
        ({"mixins": O.L1}, "such as L2"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        minimize(**{"objective": rosen, "x0": [0, 0], "optimizer": SGD(), **arguments})


@pytest.mark.parametrize("scale", [1e3, 1e4])
def test_conjugate_gradient_solves_badly_scaled_least_squares(scale):
    a = np.c_[(A[:, 0] + 5) * scale, A[:, 1], np.ones(50)]
    run = minimize(LINE, np.zeros(3), ConjugateGradient(), (a, B), tolerance=1e-3)
    assert run.steps < 200
    assert run.cost == pytest.approx(np.linalg.lstsq(a, B)[1][0] / 50)


def test_searches_on_batches_say_when_they_get_nowhere():
    backwards = DiffFunction(LINE.f, lambda *given: -LINE.gradient(*given))
    with pytest.warns(ConvergenceWarning, match="stalled"):
        minimize(backwards, np.zeros(3), ConjugateGradient(), (A, B), batch_size=10)


def test_an_error_that_no_shorter_step_avoids_is_raised():
    with pytest.raises(ValueError, match="invalid literal"):
        minimize(DiffFunction(lambda x: int("bug") if x else 0, np.exp), 0, ConjugateGradient())


def test_differences_suit_weights_on_a_small_scale():
    t = np.linspace(0, 2e6, 50)
    decay = DiffFunction(lambda k: np.exp(-k * t).sum(), lambda k: -(t * np.exp(-k * t)).sum())
    for rate in (0, 1e-6):
        assert O.check_gradient(decay, rate) < 1e-6
        stepped = minimize(decay.f, rate, SGD(1e-15), steps=1).x
        assert (rate - stepped) * 1e15 == pytest.approx(decay.gradient(rate), rel=1e-4)


def test_pitfall_7_a_rule_on_signs_does_not_swallow_a_nan():
    objective = DiffFunction(lambda x: (x - 1) ** 2, lambda x: np.nan if x > 0.3 else 2 * (x - 1))
    with pytest.raises(InputError, match="diverged"):
        minimize(objective, 0, O.RProp(), steps=200)


def test_an_interrupted_run_can_go_on():
    calls, kept = itertools.count(), []

    def cost(*given):
        if next(calls) == 7:
            raise KeyboardInterrupt
        return LINE.f(*given)

    def run(start, **more):
        objective = DiffFunction(cost, LINE.gradient)
        return minimize(objective, start, Adam(), (A, B), batch_size=10, random_state=0, **more)

    with pytest.raises(KeyboardInterrupt):
        run(np.zeros(3), steps=20, hooks=Hook(kept.append, at_start=True))
    assert_array_equal(run(kept[0], steps=13).x, run(np.zeros(3), steps=20).x)


def test_a_hook_may_put_other_arrays_and_settings_in_place():
    def clip(run):
        run.x, run.optimizer = np.clip(run.x, -0.01, 0.01), SGD(0.1, momentum=run.steps % 2 / 2)

    last = []
    hooks = [clip, Hook(lambda run: last.append(run.cost), at_finish=True)]
    run = minimize(LINE, np.ones(3), SGD(0.1), (A, B), steps=99, hooks=hooks)
    assert abs(run.x).max() == 0.01
    assert [run.cost] == last == [pytest.approx(np.mean(LINE.f(run.x, A, B)))]
    with pytest.raises(InputError, match="same kind"):
        minimize(LINE, run, O.RMSProp(), (A, B))


@pytest.mark.parametrize("shape", [(3,), (1001, 400)])
def test_the_objective_may_keep_or_spoil_its_weights(shape):
    start, kept = np.random.default_rng(0).normal(size=shape), []

    def spoiling(x):
        kept.append(gradient := x.copy())
        x[...] = np.nan
        return float((gradient**2).sum() / 2), gradient

    run = minimize(DiffFunction(spoiling, gradient=True), start, SGD(0.5), steps=2)
    assert np.array_equal([*kept[:2], run.x], [start, start / 2, start / 4])


@pytest.mark.parametrize(
    "damage", [{"x": np.array([np.nan])}, {"costs": ["low"]}, {"kinds": [3]}, {"reason": None}]
)
def test_a_damaged_run_is_refused(damage):
    run = minimize(DiffFunction(np.sin, np.cos), [0], SGD(), steps=1)
    with pytest.raises(InputError):
        type(run).from_saved(run.to_saved() | damage)
