"""No damage to a model file crashes or hangs the interpreter, or goes unnoticed."""

import json
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pyml
from pyml_array import _model_file
from saved_models import SAVED, samples

pytestmark = pytest.mark.filterwarnings("ignore")
FILES = sorted(SAVED.glob(f"format-{_model_file.FORMAT_VERSION}/*.pyml"))
SAMPLES = samples()


def with_cell(value):
    def change(array, spot):
        array = array.copy()
        if array.size and array.dtype.kind in "iuf":
            array.flat[spot % array.size] = np.array(value).astype(array.dtype)
        return array

    return change


ARRAY_EDITS = {
    "a row fewer": lambda array, spot: np.atleast_1d(array)[:-1],
    "a column fewer": lambda array, spot: np.atleast_1d(array)[..., :-1],
    "empty": lambda array, spot: np.atleast_1d(array)[:0],
    "doubled": lambda array, spot: np.concatenate([np.atleast_1d(array)] * 2),
    "an axis more": lambda array, spot: array[np.newaxis],
    "zero bytes": lambda array, spot: np.zeros(array.shape, np.int8),
    **{f"a cell of {value}": with_cell(value) for value in (-2, 0, 1000, 2**31 - 1, np.nan)},
}
PLAIN_VALUES = [-1, 0, 1000, 0.5, None, "", []]


def slots(value):
    """Yield each list of a header that holds a plain value, with the value's position."""
    for inner in value.values() if isinstance(value, dict) else [value]:
        for index, item in enumerate(inner if isinstance(inner, list) else ()):
            if isinstance(item, list | dict):
                yield from slots(item)
            elif index or not isinstance(item, str):
                yield inner, index


@settings(max_examples=300, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(FILES), st.data())
def test_damaged_bytes_are_refused_or_change_nothing(tmp_path, path, data):
    content = bytearray(path.read_bytes())
    start = data.draw(st.integers(0, len(content) - 1))
    content[start : start + data.draw(st.integers(0, 50))] = data.draw(st.binary(max_size=50))
    (tmp_path / "damaged").write_bytes(content)
    with suppress(pyml.InputError):
        model, ask = pyml.load(tmp_path / "damaged"), SAMPLES[path.stem].ask
        assert_array_equal(ask(model), ask(pyml.load(path)))


def write_edited(source, target, random):
    """Change one array or value, give the file a true checksum, and say what was changed."""
    with np.load(source) as members:
        arrays = dict(members)
    header = json.loads(arrays.pop("pyml").tobytes())
    if arrays and random.random() < 0.6:
        name, kind = random.choice(sorted(arrays)), random.choice(list(ARRAY_EDITS))
        arrays[name] = ARRAY_EDITS[kind](arrays[name], random.randrange(10**6))
        edit = f"{name}: {kind}"
    else:
        holder, index = random.choice(list(slots(header["model"])))
        holder[index] = random.choice(PLAIN_VALUES)
        edit = str(holder)[:100]
    header["sha256"] = _model_file._checksum(header["model"], arrays)
    with target.open("wb") as file:
        np.savez(file, pyml=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    return edit


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_an_edited_model_is_refused_or_answers(path, tmp_path):
    refused = 0
    for seed in range(40):
        print(seed, write_edited(path, tmp_path / "edited", Random(seed)))
        try:
            SAMPLES[path.stem].ask(pyml.load(tmp_path / "edited"))
        except pyml.InputError:
            refused += 1
    assert refused
