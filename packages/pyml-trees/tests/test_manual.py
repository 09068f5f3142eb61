"""The examples of the CLML manual."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from pyml_trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)


@pytest.fixture
def table(shared_data):
    def read(name, target):
        frame = pd.read_csv(shared_data / "clml" / name)
        return frame, frame.pop(target)

    return read


def test_irises(table):
    X, y = table("syobu.csv", "種類")
    assert str(DecisionTreeClassifier(min_gain=0.1).fit(X, y)).splitlines() == [
        "if 花びら長 <= 24.5: Setosa (50 rows)",
        "elif 花びら幅 <= 17.5: Versicolor (90.7% of 54 rows)",
        "else: Virginica (97.8% of 46 rows)",
    ]
    full = DecisionTreeClassifier(min_gain=0).fit(X, y)
    assert (full.get_n_leaves(), full.score(X, y)) == (9, 1)
    assert full.predict([[53, 30, 33, 10]]) == ["Versicolor"]


def test_stopping_distances(table):
    X, y = table("cars.csv", "distance")
    model = DecisionTreeRegressor(min_gain=35).fit(X, y)
    leaves = X.groupby(model.predict(X))["speed"].agg(["min", "size"])
    assert_allclose(leaves.index, [10.666667, 23.222222, 39.75, 55.714286, 92], atol=1e-6)
    assert leaves.to_numpy().T.tolist() == [[4, 10, 13, 18, 24], [6, 9, 16, 14, 5]]


def test_breast_cancer_trees(table):
    (X, y), (X_test, y_test) = table("bc.train.csv", "Class"), table("bc.test.csv", "Class")
    model = DecisionTreeClassifier().fit(X, y)
    assert (X.columns[model.tree_.feature[0]], model.tree_.threshold[0]) == ("Cell.size", 3.5)
    counts = pd.crosstab(y_test, model.predict(X_test)).to_numpy().tolist()
    assert counts == [[214, 9], [4, 118]]

    (X, y), test = table("bc.train.csv", "Cell.size"), table("bc.test.csv", "Cell.size")
    model = DecisionTreeRegressor().fit(X, y)
    assert X.columns[model.tree_.feature[0]] == "Class"
    assert np.mean((model.predict(test[0]) - test[1]) ** 2) < 3.4


@pytest.mark.parametrize("seed", range(3))
def test_breast_cancer_forests(table, seed):
    (X, y), test = table("bc.train.csv", "Class"), table("bc.test.csv", "Class")
    forest = RandomForestClassifier(500, random_state=seed).fit(X, y)
    assert np.sum(forest.predict(test[0]) == test[1]) >= 332
    gains = pd.Series(forest.mean_gains_, X.columns)
    assert (gains.idxmax(), gains.idxmin()) == ("Cell.size", "Mitoses")
    assert 30 < gains.max() < 45
    assert gains.min() < 1.5

    (X, y), test = table("bc.train.csv", "Cell.size"), table("bc.test.csv", "Cell.size")
    forest = RandomForestRegressor(500, max_features=3, random_state=seed).fit(X, y)
    assert 1.5 < np.mean((forest.predict(test[0]) - test[1]) ** 2) < 1.8
