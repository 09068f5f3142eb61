"""The estimator against scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM

from pyml_array import InputError, load, save
from pyml_bp import CD, RBM, Sparsity
from pyml_opt import Adam

X = (load_digits().data > 7).astype(float)


def test_with_the_same_weights_it_answers_as_scikit_learn():
    theirs = BernoulliRBM(16, n_iter=2, random_state=3).fit(X)
    ours = RBM(n_iter=0, random_state=3, dtype="float64").fit(X)
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        setattr(ours, name, getattr(theirs, name))
    for table in (X, sparse.csr_array(X)):
        assert_allclose(ours.transform(table), theirs.transform(X))
        assert_allclose(ours.score_samples(table), theirs.score_samples(X), atol=1e-9)
        assert_allclose(ours.free_energy(table), theirs._free_energy(X))
    rows = np.tile(X[0], (20_000, 1))
    assert_allclose(ours.gibbs(rows).mean(axis=0), theirs.gibbs(rows).mean(axis=0), atol=0.02)
    assert ours.gibbs(X).dtype == bool
    assert (ours.gibbs(X) != ours.gibbs(X)).any()


def test_it_learns_as_well_as_scikit_learn(capsys):
    settings = {"n_components": 32, "learning_rate": 0.05, "random_state": 0}
    ours, theirs = RBM(verbose=1, **settings).fit(X), BernoulliRBM(**settings).fit(X)
    assert ours.score_samples(X).mean() > theirs.score_samples(X).mean() - 1
    assert ours.h_samples_.shape == theirs.h_samples_.shape
    assert "Iteration 10, pseudo-likelihood" in capsys.readouterr().out


def test_partial_fit_goes_on_after_saving_and_pickling(tmp_path):
    model = RBM(8, momentum=0.5, sparsity=Sparsity(0.1, 0.1, 0.9), random_state=0)
    model.partial_fit(X[:10]).partial_fit(X[10:15])
    save(model, tmp_path / "rbm")
    copies = load(tmp_path / "rbm"), pickle.loads(pickle.dumps(model))
    before = model.components_.copy()
    model.partial_fit(X[20:40])
    assert not np.allclose(model.components_, before)
    for each in copies:
        assert_array_equal(each.partial_fit(X[20:40]).components_, model.components_)


def test_it_fills_gaps_better_than_the_column_means():
    hidden = np.random.default_rng(0).random(X.shape) < 0.15
    gappy = pd.DataFrame(np.where(hidden, np.nan, X)).add_prefix("pixel")
    for method in (None, CD()):
        model = RBM(32, method=method, learning_rate=0.05, random_state=0).fit(gappy)
        error = model.reconstruct(gappy.iloc[:, ::-1]) - X
        assert np.mean(error[hidden] ** 2) < 0.8 * np.mean((X - X.mean(axis=0))[hidden] ** 2)
    assert np.isfinite(model.score_samples(gappy)).all()


@pytest.mark.parametrize("hidden", ["sigmoid", "gaussian"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csr_matrix])
def test_scores_with_gaps_come_from_flipping_a_present_unit(hidden, form):
    model = RBM(8, n_iter=1, learning_rate=0.01, hidden=hidden, random_state=0, dtype="float64")
    rows = np.where(np.random.default_rng(0).random((50, 64)) < 0.3, np.nan, X[:50])
    flipped, counts = rows.copy(), (~np.isnan(rows)).sum(axis=1)
    for row, unit in zip(flipped, np.random.RandomState(0).randint(0, 64, 50), strict=True):
        present = np.flatnonzero(~np.isnan(row))
        chosen = present[int((unit + 0.5) / 64 * len(present))]
        row[chosen] = 1 - row[chosen]
    gain = model.fit(X).free_energy(rows) - model.free_energy(flipped)
    assert_allclose(model.score_samples(form(rows)), -counts * np.logaddexp(0, gain))
    assert model.score_samples(form(np.full((1, 64), np.nan))) == 0


def test_mistaken_options_are_named():
    for name, hint in ("epochs", "n_iter="), ("method", "method="), ("sample_weight", "importance"):
        with pytest.raises(TypeError, match=hint):
            RBM(4).fit(X, **{name: 2})
    model = RBM(4, n_iter=1).fit(X[:20], optimizer=Adam())
    with pytest.raises(InputError, match=r"with Adam.*optimizer="):
        model.partial_fit(X[:10])
    assert model.partial_fit(X[:10], optimizer=Adam()).run_.steps == 3


def test_steps_on_the_gpu_agree_with_the_cpu(gpu):
    models = [RBM(4, momentum=0.5, random_state=0, device=each) for each in ("cpu", "cuda")]
    for model in models:
        for start in range(3):
            model.partial_fit(X[start : start + 4, 20:28]).components_[0] = 0.1
    assert_allclose(*(each.components_ for each in models), atol=1e-6)


def test_unscaled_data_warns_and_a_failed_fit_changes_nothing():
    with pytest.warns(UserWarning, match="from 0 to 16"):
        model = RBM(4, n_iter=1).fit(16 * X)
    for method in (model.partial_fit, model.transform, model.score_samples):
        with pytest.warns(UserWarning, match="from 0 to 2") as caught:
            method(2 * X[:10])
        assert caught[0].filename == __file__
    before = model.transform(X)
    with pytest.raises(InputError, match="n_iter"):
        model.set_params(n_iter=-1).fit(X[:, :5])
    assert_array_equal(model.transform(X), before)


@pytest.mark.parametrize("rows", [10, 1000])
def test_gibbs_draws_from_the_same_distribution_as_scikit_learn(rows):
    theirs = BernoulliRBM(16, n_iter=2, random_state=3).fit(X)
    ours = RBM(16, n_iter=0, random_state=0).fit(X)
    for name in ("components_", "intercept_visible_", "intercept_hidden_"):
        setattr(ours, name, getattr(theirs, name))
    start = np.repeat(X[:1], 4000, axis=0)
    drawn = np.vstack([ours.gibbs(part) for part in np.split(start, len(start) // rows)])
    assert drawn.dtype == bool
    assert np.abs(drawn.mean(axis=0) - theirs.gibbs(start).mean(axis=0)).max() < 0.05
