"""Runs that compile what networks and Boltzmann machines usually need. `pyml warm` calls them.

A formula's kernel serves all sizes, but for a layer of one unit and a step cut into stripes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from pyml_bp import DBM, DBN, RBM, MLPClassifier, MLPRegressor, Network, lumps
from pyml_opt import SGD, Adam


def _table(rows: int = 40, columns: int = 5) -> NDArray[np.float64]:
    return np.random.default_rng(0).normal(size=(rows, columns))


def _perceptrons(X: Any, hidden: tuple[int, ...] = (6, 6), **settings: Any) -> None:
    """Fit and predict for two classes, several classes and a number."""
    groups = np.arange(X.shape[0]) % 3
    for y in groups > 0, groups:
        classifier = MLPClassifier(hidden, max_iter=1, **settings).fit(X, y)
        classifier.predict(X)
        classifier.predict_proba(X[:1])
    MLPRegressor(hidden, max_iter=1, **settings).fit(X, groups).predict(X)


def default_perceptrons() -> None:
    X = _table(1000)
    for form in X, X.astype(np.float32), csr_array(X), csr_array(X.astype(np.float32)):
        _perceptrons(form)
    for dtype in np.float64, np.float32:
        frozen = X.astype(dtype)
        frozen.flags.writeable = False
        _perceptrons(frozen)
    _perceptrons(X, early_stopping=True)
    MLPClassifier((6,), max_iter=1).fit(X, X > 0).predict(X)
    MLPRegressor((6,), max_iter=1).fit(X, X).predict(X)


def large_perceptrons() -> None:
    for columns, hidden in (20, (32,)), (30, (100,)), (30, (128, 128)):  # 1 to 8 stripes
        for batch in 64, 200, 1000:
            _perceptrons(_table(1000, columns), hidden, batch_size=batch)
    _perceptrons(_table(1100), batch_size=1100)  # in several passes


def other_perceptrons() -> None:
    X = _table()
    for activation in "tanh", "logistic":
        _perceptrons(X, activation=activation)
    for solver in "sgd", "lbfgs":
        _perceptrons(X, solver=solver)
    _perceptrons(X, dropout=0.1)


def double_precision() -> None:
    _perceptrons(_table(1000), dtype="float64")


def graphs() -> None:
    data = {"x": _table(), "number": np.arange(40) % 3}
    x, number = lumps.Input(5), lumps.Input(1, "number")
    both = lumps.Concat(x, lumps.Embedding(number, 3, 2))
    logits = lumps.Dense(lumps.ReLU(lumps.BatchNorm(lumps.Dense(both, 6))), 3)
    guess = lumps.Dense(lumps.ReLU(lumps.Dense(x, 6)), 1)
    for net in (
        Network(lumps.Softmax(logits), lumps.SoftmaxCrossEntropy(logits, number)),
        Network(guess, lumps.SquaredDifference(guess, number)),
    ):
        for optimizer in Adam(), SGD(), SGD(momentum=0.9):
            net.fit(data, optimizer)
        net.predict(data)
        net.evaluate(data)


def restricted_machine() -> None:
    bits = _table() > 0
    for X in bits, csr_array(bits):
        rbm = RBM(4, n_iter=1).fit(X)
        for method in rbm.transform, rbm.reconstruct, rbm.gibbs, rbm.score_samples, rbm.free_energy:
            method(X)
    rbm.sample(2, steps=2)


def stacks() -> None:
    bits = _table() > 0
    dbn = DBN([5, 4, 3]).fit(bits)
    dbn.evaluate(bits)
    dbn.classifier(3).fit({"visible": bits, "label": np.arange(len(bits)) % 3}).predict(bits)
    DBM([5, 4, 3]).pretrain(bits).fit(bits).infer(bits)


JOBS = (
    default_perceptrons,
    large_perceptrons,
    other_perceptrons,
    double_precision,
    graphs,
    restricted_machine,
    stacks,
)
