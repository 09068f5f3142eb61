"""Files that a release saved keep opening. `tools/saved_models.py` writes those of new classes."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyml
from pyml_array import _model_file, registry
from saved_models import SAVED, samples

FILES = sorted(SAVED.glob("format-*/*.pyml"))
SAMPLES = samples()


def header(path):
    with np.load(path) as members:
        return json.loads(members["pyml"].tobytes())


def leaves(path):
    """Return each plain value and array of a file, by its place in the model."""

    def walk(value, place):
        match value:
            case {"array": str(name)}:
                yield place, (members[name].shape, members[name].tobytes())
            case {"instance": [_, pairs]} | {"dict": pairs}:
                for key, inner in pairs:
                    yield from walk(inner, (*place, str(key)))
            case list(items) | {"tuple": items} | {"objects": items}:
                for index, inner in enumerate(items):
                    yield from walk(inner, (*place, index))
            case _:
                yield place, value

    with np.load(path) as members:
        return dict(walk(header(path)["model"], ()))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_model_opens_whole_and_answers_as_it_did(path, tmp_path):
    model = pyml.load(path)
    if header(path)["format"] == _model_file.FORMAT_VERSION:
        pyml.save(model, tmp_path / "again")
        again = leaves(tmp_path / "again")
        assert [
            place for place, value in leaves(path).items() if again.get(place, ...) != value
        ] == []
    answer = json.loads(path.with_suffix(".json").read_text())
    # Processors differ in the last digits of float32.
    assert_allclose(SAMPLES[path.stem].ask(model), answer, rtol=1e-4, atol=1e-5)


def test_every_class_that_can_be_saved_is_in_a_file():
    for name in pyml.__all__:
        getattr(pyml, name)
    ours = {name for name, kind in registry._classes.items() if kind.__module__.startswith("pyml_")}
    text = "".join(json.dumps(header(path)) for path in FILES)
    assert sorted(name for name in ours if f'"{name}"' not in text) == []
    newest = SAVED / f"format-{_model_file.FORMAT_VERSION}"
    assert {path.stem for path in newest.glob("*.pyml")} >= set(SAMPLES)
