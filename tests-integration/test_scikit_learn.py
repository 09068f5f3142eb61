import numpy as np
import pytest
from sklearn import datasets
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import check_estimator

import pyml
from pyml import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore:.*(max_iter|does not inherit|Skipping check)")


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_check_estimator(kind):
    results = check_estimator(kind(), on_fail=None)
    assert len(results) > 50
    assert {
        each["check_name"]: each["exception"] for each in results if each["status"] == "failed"
    } == {}


@pytest.mark.filterwarnings("ignore:Collinear")
@pytest.mark.parametrize(
    "name",
    [
        "Cleaner",
        "LinearRegression",
        "LogisticRegression",
        "Ridge",
        "RidgeCV",
        "RidgeClassifier",
        "RidgeClassifierCV",
    ],
)
def test_check_estimator_of_the_data_package(name):
    assert len(check_estimator(getattr(pyml, name)())) > 40


def test_pipelines_and_searches_also_in_worker_processes():
    X, y = datasets.load_iris(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(PolynomialFeatures(), MLPClassifier(random_state=0))
    grid = {"mlpclassifier__alpha": [1e-4, 1e3]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", n_jobs=2).fit(X, y)
    assert search.best_params_ == {"mlpclassifier__alpha": 1e-4}
    serial = cross_val_score(pipeline, X, y, scoring="neg_log_loss")
    assert search.best_score_ == np.mean(serial)
    assert search.score(X, y) > -0.2
