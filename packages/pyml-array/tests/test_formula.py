import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from pyml_array import InputError, load, save
from pyml_array import formula as f

A, B = f.leaf("a"), f.leaf("b")
FORMULAS = {
    "arithmetic": lambda a, b: (a + 2 * b) * (a - b) / (1 + a * a) - (-b),
    "abs": lambda a, b: abs(a - b),
    "where": lambda a, b: f.where((a > b) | (b <= 0.3), a * b, a + b),
    "extremes": lambda a, b: f.maximum(a, b) * f.minimum(a, 0.9),
    "powers": lambda a, b: f.sqrt(a) * f.exp(b) + f.log(a) + f.power(a, b),
    "squashing": lambda a, b: f.tanh(a) * f.sigmoid(b) + f.softplus(a - b),
    "waves": lambda a, b: f.sin(a * b) * f.cos(b) + 2**a * f.floor(b) * f.sign(a - 1),
    "one input unused": lambda a, b: a * a,
}


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_trace_and_derivatives_match_numpy_and_finite_differences(formula):
    a, b = np.random.default_rng(0).uniform(0.1, 2, (2, 200))
    traced, h = formula(A, B), 1e-6
    assert_allclose(f.evaluate(traced, {A: a, B: b}), formula(a, b), rtol=1e-14)
    by_a, by_b = (f.evaluate(d, {A: a, B: b}) for d in f.gradients(traced, 1.0, [A, B]))
    assert_allclose(by_a, (formula(a + h, b) - formula(a - h, b)) / (2 * h), atol=1e-7)
    assert_allclose(by_b, (formula(a, b + h) - formula(a, b - h)) / (2 * h), atol=1e-7)


@pytest.mark.parametrize("formula", FORMULAS.values(), ids=FORMULAS)
def test_a_traced_formula_is_saved_and_pickled_without_its_code(formula, tmp_path):
    save(traced := f.Formula(formula, 2), tmp_path / "formula")
    for twin in (load(tmp_path / "formula"), pickle.loads(pickle.dumps(traced))):
        assert twin(A, B) is formula(A, B)


@pytest.mark.parametrize("step", [["eval", 0], ["add", 0], ["where", 0, 0, 0], ["and_", 0, 0]])
def test_a_saved_formula_that_makes_no_sense_is_refused(step):
    with pytest.raises(InputError):
        f.Formula.from_saved({"name": "f", "arity": 1, "steps": [["leaf", 0], step]})


def test_equal_expressions_are_one_object():
    assert f.tanh(A + 1) is f.tanh(A + 1.0)
    assert f.substitute([f.tanh(A + 1)], {A + 1: B})[0] is f.tanh(B)
    assert f.outline([A - B]) != f.outline([B - A]) != f.outline([B - A, A])


def test_branching_on_a_value_is_refused():
    with pytest.raises(TypeError, match="use where"):
        max(A, 0)
    with pytest.raises(TypeError, match="can't mix"):
        (A > 0) * A
    for mistake in (lambda: A != 0, lambda: A * (A == B), lambda: f.where(A == B, A, 1)):
        with pytest.raises(TypeError, match=r"equal\(a, b\)"):
            mistake()


def test_random_numbers_are_uniform_and_independent():
    steps, rows, columns = np.indices((20, 100, 100), dtype=np.uint32)
    drawn = f.uniform(np.full_like(rows, 7), steps, rows, columns)
    assert stats.kstest(drawn.ravel(), "uniform").pvalue > 0.01
    for axis in range(3):
        assert abs(np.corrcoef(drawn.ravel(), np.roll(drawn, 1, axis).ravel())[0, 1]) < 0.01
