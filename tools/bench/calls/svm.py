"""Many tiny classes, sparse text, the kernels, and what a Gaussian process does after `fit`."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from bench.calls import at_two_sizes
from bench.harness import Comparison

_WORDS, _TOPICAL, _LENGTH = 50_000, 300, 80


def _tiny_classes(rows: int) -> tuple[Any, ...]:
    rng, y = np.random.default_rng(0), np.arange(rows) % 100
    return 0.7 * rng.normal(size=(100, 20))[y] + rng.normal(size=(rows, 20)), y


def _texts(classes: int, rows: int) -> tuple[Any, ...]:
    """TF-IDF of words by Zipf's law, a few of them the class's own. One label in 20 is random."""
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import TfidfTransformer

    rng, chances = np.random.default_rng(0), 1 / np.arange(1, _WORDS + 1)
    y, shape = rng.integers(classes, size=rows), (rows, _LENGTH)
    topics = rng.integers(20, 3000, (classes, _TOPICAL))
    words = np.where(
        rng.random(shape) < 0.06,
        topics[y[:, None], rng.integers(_TOPICAL, size=shape)],
        rng.choice(_WORDS, shape, p=chances / chances.sum()),
    ).ravel()
    counts = csr_matrix((np.ones(len(words)), (np.arange(len(words)) // _LENGTH, words)))
    y = np.where(rng.random(rows) < 0.05, rng.integers(classes, size=rows), y)
    return TfidfTransformer().fit_transform(counts), y


def _points(rows: int) -> tuple[Any, ...]:
    return (np.random.default_rng(0).random((rows, 1)),)


def _machines() -> Iterator[Comparison]:
    from sklearn import svm

    from pyml_svm import SVC

    accuracy = "training accuracy", lambda model, X, y: model.score(X[:500], y[:500])
    for kernel in "rbf", "linear":
        fits = {"pyml": SVC(kernel=kernel).fit, "scikit-learn": svm.SVC(kernel=kernel).fit}
        title = f"SVC, {kernel}, 100 classes in {{:,}} rows: fit"
        yield from at_two_sizes(title, 1000, _tiny_classes, fits, accuracy, 2)
    fits = {"pyml": SVC(kernel="linear").fit, "LinearSVC": svm.LinearSVC().fit}
    for classes, rows in (2, 3000), (12, 1200):
        title = f"linear SVC, {classes} classes, {{:,}} sparse texts: fit"
        yield from at_two_sizes(title, rows, partial(_texts, classes), fits, accuracy)


def _processes() -> Iterator[Comparison]:
    from sklearn import gaussian_process as theirs

    import pyml_svm as ours

    modules = {"pyml": ours, "scikit-learn": theirs}

    # With Sum, Product and ConstantKernel. RoughExponential is RBF's code with another power.
    def mixed(k: Any) -> Any:
        smooth = 2 * k.RBF() * k.ExpSineSquared() + k.Matern() + k.RationalQuadratic()
        return smooth + k.DotProduct() ** 2 + k.WhiteKernel()

    calls = {name: mixed(module.kernels) for name, module in modules.items()}
    mean = "mean", lambda values, X: values.mean()
    yield from at_two_sizes("a sum of all kernels on {:,} rows", 200, _points, calls, mean, 2)

    def fitted(rows: int) -> tuple[Any, ...]:
        (X,) = _points(rows)
        y, options = np.sin(9 * X[:, 0]), {"alpha": 0.01, "optimizer": None}
        models = (
            module.GaussianProcessRegressor(module.kernels.Matern(0.2), **options).fit(X[1:], y[1:])
            for module in modules.values()
        )
        return X, y, *models

    calls = {
        "pyml": lambda X, y, model, _: model.update(X[:1], y[:1]),
        "scikit-learn, fitting again": lambda X, y, _, model: model.fit(X, y),
    }
    likelihood = "log likelihood", lambda model, *_: model.log_marginal_likelihood_value_
    title = "Gaussian process on {:,} rows: update by one"
    yield from at_two_sizes(title, 200, fitted, calls, likelihood, 2)
    calls = {
        "pyml": lambda X, y, model, _: model.sample_y(X, 100),
        "scikit-learn": lambda X, y, _, model: model.sample_y(X, 100),
    }
    spread = "deviation", lambda draws, *_: draws.std(axis=1).mean()
    title = "Gaussian process: 100 samples at {:,} rows"
    yield from at_two_sizes(title, 100, fitted, calls, spread, 3)


def comparisons() -> Iterator[Comparison]:
    yield from _machines()
    yield from _processes()
