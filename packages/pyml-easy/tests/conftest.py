import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from pyml_easy.cli import main


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def pyml(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as ending:
            main([*line.split(), *map(str, more)])
        return Outcome(ending.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def homes():
    """A table whose price is known up to noise of deviation 5."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "area": rng.uniform(30, 200, 120).round(1),
            "rooms": rng.integers(1, 7, 120),
            "kind": rng.choice(["flat", "house"], 120),
        }
    )
    price = 3 * frame.area + 10 * frame.rooms + 80 * (frame.kind == "house")
    return frame.assign(price=(price + rng.normal(0, 5, 120)).round(2))
