"""The two multi-layer perceptrons."""

from pyml_array import register
from pyml_bp._mlp.base import MLP
from pyml_bp.estimators.classes import NetworkClassifier
from pyml_bp.estimators.numbers import NetworkRegressor


@register("bp.MLPClassifier")
class MLPClassifier(MLP, NetworkClassifier):
    """A multi-layer perceptron that predicts a class, or several 0/1 flags.

    It takes scikit-learn's parameters, plus `dropout`, `standardize`, `scoring` and `dtype`.

    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> model = MLPClassifier(learning_rate_init=0.01, random_state=0)
    >>> model.fit(X, ["same", "other", "other", "same"]).predict([[1, 0]]).tolist()
    ['other']
    """


@register("bp.MLPRegressor")
class MLPRegressor(MLP, NetworkRegressor):
    """A multi-layer perceptron that predicts one or several numbers, by least squares.

    It takes scikit-learn's parameters, plus `dropout`, `standardize`, `scoring` and `dtype`.

    >>> import numpy as np
    >>> X = np.linspace(0, 3, 500).reshape(-1, 1)
    >>> model = MLPRegressor(learning_rate_init=0.01, random_state=0).fit(X, 1000 * X[:, 0] ** 2)
    >>> model.predict([[2.0]]).round(-3)
    array([4000.])
    """
