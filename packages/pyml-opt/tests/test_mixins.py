from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from scipy.spatial.distance import pdist

from pyml_array import ConvergenceWarning, InputError
from pyml_array.formula import total
from pyml_opt import (
    L1,
    L2,
    SGD,
    ConjugateGradient,
    CosineSim,
    DiffFunction,
    Mixin,
    Perplexity,
    Top,
    minimize,
)

MATRIX = np.random.default_rng(0).normal(size=(4, 6))
SIZES = abs(MATRIX)
SCORES = [
    (L1(), SIZES.sum()),
    (L2(), np.linalg.norm(MATRIX) ** 2),
    (CosineSim(), (1 - pdist(MATRIX, "cosine")).sum()),
    (CosineSim(factors="columns"), (1 - pdist(MATRIX.T, "cosine")).sum()),
    (Perplexity(), stats.entropy(SIZES, axis=1).sum()),
    (Perplexity(factors="columns"), stats.entropy(SIZES, axis=0).sum()),
    (Top(threshold=0.1), SIZES[SIZES / SIZES.sum(axis=1, keepdims=True) < 0.1].sum()),
    (Top(keep=2), np.sort(SIZES)[:, :-2].sum()),
    (Top(keep=9, factors="columns"), 0),
]


@pytest.mark.parametrize(("mixin", "expected"), SCORES)
def test_scores(mixin, expected):
    assert mixin.score(MATRIX) == pytest.approx(expected)


@settings(max_examples=60)
@given(
    mixin=st.sampled_from([mixin for mixin, _ in SCORES]),
    shape=st.lists(st.integers(1, 6), min_size=2, max_size=2),
)
def test_compute_is_the_gradient_of_score(mixin, shape):
    matrix = np.random.default_rng(shape).normal(size=shape)
    expected = optimize.approx_fprime(matrix.ravel(), lambda x: mixin.score(x.reshape(shape)))
    assert_allclose(mixin.compute(matrix), expected.reshape(shape), atol=1e-5)


@pytest.mark.parametrize("mixin", [CosineSim(), Perplexity(), Top(), Top(keep=2)])
def test_a_factor_of_zeros_adds_nothing(mixin):
    padded = np.vstack([MATRIX, np.zeros(6)])
    assert mixin.score(padded) == pytest.approx(mixin.score(MATRIX))
    assert_allclose(mixin.compute(padded), np.vstack([mixin.compute(MATRIX), np.zeros(6)]))


@pytest.mark.parametrize("optimizer", [SGD(0.1), ConjugateGradient()])
def test_a_mixin_joins_the_cost_of_the_weights_that_it_names(optimizer):
    distance = DiffFunction(lambda w: (w["a"] - 3) ** 2 + (w["b"] - 3) ** 2)
    run = minimize(distance, {"a": 0, "b": 0}, optimizer, mixins=[L2(2, on="a"), L1(1, on=["b"])])
    assert (run.x["a"], run.x["b"], run.cost) == pytest.approx((1, 2.5, 4 + 2 + 0.25 + 2.5))


def test_cosine_similarity_drives_factors_apart_and_perplexity_concentrates_them():
    nothing = DiffFunction(lambda x: 0, np.zeros_like)
    apart = minimize(nothing, SIZES, ConjugateGradient(), mixins=[CosineSim(1)]).x
    assert (1 - pdist(apart, "cosine")).mean() == pytest.approx(-1 / 3)  # as far as four can get
    peaked = abs(minimize(nothing, SIZES, SGD(0.01), mixins=[Perplexity(1)], steps=5000).x)
    assert (peaked.max(axis=1) > 0.8 * peaked.sum(axis=1)).all()


def test_a_mixin_can_skip_steps():
    nothing, path = DiffFunction(lambda x: 0, np.zeros_like), []
    minimize(
        nothing, 9, SGD(1), mixins=[L1(1, every=3)], steps=7, hooks=[lambda r: path.append(+r.x)]
    )
    assert_array_equal(path, [9, 9, 8, 8, 8, 7, 7])


def test_a_cost_that_changes_from_step_to_step_never_counts_as_converged():
    for mixin in (L2(1, every=3), L2(lambda step: float(step > 5))):
        with pytest.warns(ConvergenceWarning):
            minimize(DiffFunction(lambda x: (x - 1) ** 2), 0, SGD(0.5), mixins=mixin)


def test_a_vector_has_no_factors():
    with pytest.raises(InputError, match=r"matrix of factors, got shape \(2,\)"):
        minimize(np.sum, [1, 2], SGD(), mixins=CosineSim())


def test_a_mixin_of_one_s_own_may_raise_negative_weights_to_a_power():
    @dataclass(frozen=True)
    class Power(Mixin):
        p: float = 4.0

        def score(self, matrix):
            return total(matrix**self.p)

        def compute(self, matrix):
            return self.p * matrix ** (self.p - 1)

    assert minimize(lambda x: 4 * x, -2, SGD(0.01), mixins=Power(1)).x == pytest.approx(-1)
