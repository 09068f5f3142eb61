"""Networks train from a file that is several times larger than the memory they may take."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's RLIMIT_DATA")

CAP = 160 * 2**20  # on top of what Python and the libraries hold before the file is opened
FILE_SIZE = 4 * CAP

TRAIN = """
import json, resource, sys
from pathlib import Path
import numpy as np
import pyml
from pyml import lumps

def bytes_of(field):
    return 1024 * int(Path("/proc/self/status").read_text().partition(field + ":")[2].split()[0])

def inputs(frame):
    return {"x": frame.drop(columns="label"), "label": frame["label"]}

def train(frames):
    mlp = pyml.MLPClassifier((16,), learning_rate_init=0.01, random_state=0)
    logit = lumps.Dense(lumps.ReLU(lumps.Dense(lumps.Input(10), 16)), 1)
    net = pyml.Network(logit, lumps.BinaryCrossEntropy(logit, lumps.Input(1, "label")),
                       random_state=0)
    for data in map(inputs, frames):
        mlp.partial_fit(data["x"], data["label"], classes=[0, 1])
        net.fit(data, pyml.Adam(0.01), batch_size=200, resume=net.run_)
    return mlp, net

held_out, large, how, cap = sys.argv[1:]
test = inputs(pyml.read_table(held_out))
for model in train(pyml.read_chunks(held_out)):  # loads all code, or compiles it
    model.predict(test["x"])

limit, resident = bytes_of("VmData") + int(cap), bytes_of("VmHWM")
resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
mlp, net = train(pyml.read_chunks(large, 20_000) if how == "chunks" else [pyml.read_table(large)])
print(json.dumps({
    "rows": [mlp.t_, net.run_.instances],
    "accuracies": [
        mlp.score(test["x"], test["label"]),
        np.mean((net.predict(test["x"])[:, 0] > 0) == test["label"]),
    ],
    "growth": bytes_of("VmHWM") - resident,
}))
"""


def lines(rows, seed):
    X = np.random.default_rng(seed).normal(size=(rows, 10)).tolist()
    return "".join(f"{','.join(map(repr, x))},{int(x[0] * x[1] > 0)}\n" for x in X).encode()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The held-out file, the large one, and that one's number of rows."""
    folder, block = tmp_path_factory.mktemp("large"), lines(10_000, seed=0)
    header, repeats = b"a,b,c,d,e,f,g,h,i,j,label\n", FILE_SIZE // len(block) + 1
    (folder / "held_out.csv").write_bytes(header + lines(2000, seed=1))
    with (folder / "large.csv").open("wb") as file:
        file.writelines([header, *[block] * repeats])
    yield folder / "held_out.csv", folder / "large.csv", 10_000 * repeats
    (folder / "large.csv").unlink()


def train_under_the_cap(held_out, large, how):
    # The cap counts addresses, used or not. Arrow's allocator would reserve a gigabyte beforehand
    # and so escape it, while glibc's spare blocks and each thread's stack would count against it.
    settings = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OMP_NUM_THREADS": "2"}
    settings |= {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": str(2**20)}
    command = [sys.executable, "-c", TRAIN, held_out, large, how, str(CAP)]
    environment = os.environ | settings | {"CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def test_networks_learn_from_every_row_in_chunks(files):
    held_out, large, rows = files
    done = train_under_the_cap(held_out, large, "chunks")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["rows"] == [rows, rows]
    assert min(result["accuracies"]) > 0.97
    assert result["growth"] < CAP


def test_the_cap_does_not_let_the_file_be_loaded_whole(files):
    done = train_under_the_cap(*files[:2], "whole")
    assert done.returncode == 1
    assert "memory" in done.stderr.splitlines()[-1].lower(), done.stderr
