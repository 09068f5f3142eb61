"""The MLPs' solvers that take all rows at once, and their further activations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, linear_model, neural_network

from pyml_array import ConvergenceWarning, InputError, load, save
from pyml_bp import MLPClassifier, MLPRegressor
from pyml_bp._mlp.perceptron import ACTIVATIONS

X, Y = datasets.make_classification(1500, 8, n_informative=5, n_classes=3, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(4, size=len(X))
EXACT = {"dtype": "float64", "standardize": False, "tol": 1e-9, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore:.*max_iter", "ignore:lbfgs failed")


@pytest.fixture(params=["lbfgs", "cg"])
def solver(request):
    return request.param


def test_without_hidden_layers_it_is_penalised_logistic_regression(solver):
    ours = MLPClassifier((), solver=solver, alpha=50, **EXACT).fit(sparse.csr_array(X), Y, WEIGHTS)
    theirs = linear_model.LogisticRegression(tol=1e-10).fit(X, Y, WEIGHTS / 50)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=2e-4)


def test_without_hidden_layers_it_is_ridge_regression(solver):
    ours = MLPRegressor((), solver=solver, alpha=50, **EXACT).fit(X, np.c_[Y, Y**2])
    assert_allclose(
        ours.coefs_[0].T, linear_model.Ridge(50).fit(X, np.c_[Y, Y**2]).coef_, atol=1e-4
    )


def test_it_fits_as_well_as_scikit_learn(solver):
    iterations = 100 if solver == "lbfgs" else 300  # conjugate gradient gains less in each
    ours = MLPClassifier((20,), solver=solver, max_iter=iterations, random_state=0).fit(X, Y)
    theirs = neural_network.MLPClassifier((20,), solver="lbfgs", max_iter=100, random_state=0)
    assert ours.loss_ < 1.15 * theirs.fit(X, Y).loss_
    assert len(ours.loss_curve_) == ours.n_iter_ == iterations
    assert (np.diff(ours.loss_curve_) <= 0).all()


@pytest.mark.parametrize("limit", ["max_iter", "max_fun"])
def test_a_limit_that_ends_it_is_named(solver, limit):
    with pytest.warns(ConvergenceWarning, match=f"{limit}=7"):
        assert MLPClassifier(solver=solver, **{limit: 7}).fit(X, Y).n_iter_ <= 7


def test_early_stopping_keeps_the_best_weights(solver):
    model = MLPClassifier(solver=solver, max_iter=999, random_state=0)
    model.fit(X[:200], Y[:200], X_val=X[200:], y_val=Y[200:])
    assert model.best_iter_ < model.n_iter_ < 100
    assert model.score(X[200:], Y[200:]) == pytest.approx(max(model.validation_scores_))


def test_what_needs_batches_is_refused(solver):
    with pytest.raises(InputError, match="no partial_fit"):
        MLPRegressor(solver=solver).partial_fit(X, Y)
    with pytest.raises(InputError, match="no dropout"):
        MLPRegressor(solver=solver, dropout=0.1).fit(X, Y)


def test_pitfall_7_an_overflow_is_not_convergence(solver):
    with pytest.raises(InputError, match="NaN or infinite"):
        MLPRegressor(solver=solver, standardize=False).fit(X * 1e30, Y)


@pytest.mark.parametrize("activation", sorted(ACTIVATIONS.keys() - {"identity"}))
def test_each_activation_learns_what_a_line_can_t_and_is_saved(activation, tmp_path):
    x, y = datasets.make_circles(300, noise=0.05, factor=0.5, random_state=0)
    model = MLPClassifier((20,), activation, solver="lbfgs", random_state=0).fit(x, y)
    assert model.score(x, y) > 0.98
    save(model, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict_proba(x), model.predict_proba(x))


def test_all_solvers_report_the_same_loss(solver):
    model = MLPRegressor((), solver=solver, alpha=500, **EXACT).fit(X, np.c_[Y, -Y])
    searched, still = (
        model.loss_,
        {"solver": "sgd", "learning_rate_init": 1e-12, "batch_size": 9999},
    )
    assert model.set_params(**still).partial_fit(X, np.c_[Y, -Y]).loss_ == pytest.approx(searched)
