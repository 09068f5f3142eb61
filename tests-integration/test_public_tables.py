import numpy as np
import pytest
from sklearn import ensemble

import pyml
from bench import tables


@pytest.mark.parametrize("name", ["Adult", "Letter", "Shuttle", "Diamonds"])
def test_forests_are_as_accurate_as_scikit_learns(name):
    if not tables.is_fetched(name):
        pytest.skip(f"needs: {tables.HOW_TO_FETCH}")
    pytest.importorskip("rdata")
    kind = "RandomForestRegressor" if name == "Diamonds" else "RandomForestClassifier"

    def error(library, text=False):
        X, X_test, y, y_test = tables.read(name, text)
        forests = (getattr(library, kind)(n_jobs=-1, random_state=seed) for seed in range(5))
        misses = np.array([forest.fit(X, y).predict(X_test) - y_test for forest in forests])
        return np.mean(np.mean(misses**2, axis=1) ** 0.5 if name == "Diamonds" else misses != 0)

    theirs, ours, from_frame = error(ensemble), error(pyml), error(pyml, text=True)
    print(f"{name}: scikit-learn {theirs:.5g}, pyml {ours:.5g}, from the frame {from_frame:.5g}")
    assert max(ours, from_frame) <= (theirs * 1.01 if name == "Diamonds" else theirs + 0.002)
