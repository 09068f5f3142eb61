"""A pipe gives what a file gives, also where the table is read twice."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from pyml_easy import load_samples

pytestmark = pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs /dev/fd")
DAYS = pd.date_range("2022", "2023-12-31", tz="Europe/Berlin")
SALES = pd.DataFrame({"date": DAYS, "sales": np.where(DAYS.day == 1, 1000 * DAYS.month, 0)})


@pytest.fixture
def file_and_pipe(tmp_path):
    """Return two names for a table that fits a pipe's buffer."""
    reader, writer = os.pipe()

    def both(frame):
        frame.to_csv(file := tmp_path / "data.csv", index=False)
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(file.read_bytes())
        return str(file), f"/dev/fd/{reader}"

    yield both
    os.close(reader)


@pytest.mark.parametrize(
    "line", ["forecast --target sales --steps 3 --freq month --how sum", "detect"]
)
def test_times_keep_their_offsets(pyml, file_and_pipe, line):
    from_file, from_pipe = (pyml(line, name, "--json").json for name in file_and_pipe(SALES))
    assert from_pipe == from_file


def test_a_dropped_column_may_hold_anything(pyml, file_and_pipe, homes):
    names = file_and_pipe(homes.assign(sold=["01/02/2020", "03/04/2021", "05/05/2019"] * 40))
    line = "fit --target price --model linear --drop sold --no-time --json"
    from_file, from_pipe = (pyml(line, name).json["metrics"] for name in names)
    assert from_pipe == from_file


def test_a_header_of_numbers_is_found_by_its_names(file_and_pipe):
    table = pd.DataFrame(np.random.default_rng(0).random((5, 4)), columns=[400, 450, 520, 7])
    from_file, from_pipe = (load_samples(name, "7") for name in file_and_pipe(table))
    assert len(from_pipe.y) == 5
    assert_array_equal(from_pipe.y, from_file.y)
