import numpy as np
import pytest

import pyml


@pytest.mark.parametrize("kind", [pyml.KMeans, pyml.NMF])
def test_a_model_is_saved_with_its_mixins(kind, tmp_path):
    X = np.random.default_rng(0).random((60, 4))
    mixins = [pyml.L1(0.01), pyml.CosineSim(0.01, every=2)]
    model = kind(2, mixins=mixins, random_state=0).fit(X)
    pyml.save(model, tmp_path / "model")
    loaded = pyml.load(tmp_path / "model")
    assert loaded.mixins == mixins
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
