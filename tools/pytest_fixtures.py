"""A pytest plugin with the fixtures that every package's tests may use."""

import copy
import importlib
import os
import random
import shutil
import signal
import sys
import threading
import time
import tracemalloc
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from numpy.testing import assert_allclose

# A first example may wait for the compiler.
settings.register_profile(
    "pyml", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("pyml")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--gpu",
        choices=("real", "emulated"),
        help='what the tests of the CUDA back end run on. With it, "auto" also means that GPU',
    )
    parser.addoption("--luck", default="0", help="the seed of what the tests leave unseeded")


@pytest.fixture
def gpu(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> Iterator[Any]:
    """What `device="cuda"` finds: the real GPU if there is one, or else an emulated one."""
    from emulated_gpu import EmulatedGpu, compile_for_cuda
    from pyml_array.cuda import device

    wanted = request.config.getoption("--gpu")
    if wanted == "real" or (wanted is None and device.cuda_available()):
        yield device.require_gpu()
        return
    if shutil.which("g++") is None:
        _do_without("g++")
    emulated = EmulatedGpu()
    monkeypatch.setattr(device, "_probe", lambda process: emulated)
    yield emulated
    if wanted is None and find_spec("cupy") is None:
        _do_without("CuPy")
    for source in () if wanted else emulated.sources:
        compile_for_cuda(source)


@pytest.fixture
def limit_gpu_memory(gpu: Any) -> Iterator[Callable[[int], None]]:
    """Leaves the GPU so many free bytes."""
    if hasattr(gpu, "memory"):
        yield lambda size: setattr(gpu, "memory", size)
        return
    pool = importlib.import_module("cupy").get_default_memory_pool()
    yield lambda size: (pool.free_all_blocks(), pool.set_limit(pool.total_bytes() + size))[1]
    pool.set_limit(0)


@pytest.fixture
def assert_same_on_gpu(gpu: Any) -> Callable[..., None]:
    """Checks that a copy of a network trains and predicts on the GPU as it does on the CPU."""

    def check(
        net: Any, data: Any, *arguments: Any, tolerance: float = 1e-9, **options: Any
    ) -> None:
        outcomes = []
        for device, own in ("cpu", net), ("cuda", copy.deepcopy(net)):
            own.device = device
            own.fit(data, *arguments, **options)
            predicted = np.concatenate(own.predict(data, seed=1), axis=None)
            outcomes.append({"costs": own.loss_curve_, "predictions": predicted, **own.weights})
        for name, expected in outcomes[0].items():
            assert_allclose(outcomes[1][name], expected, tolerance, tolerance, err_msg=name)

    return check


@pytest.fixture(autouse=True)
def _all_on_the_gpu(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    if request.config.getoption("--gpu") and not request.node.get_closest_marker("cpu"):
        request.getfixturevalue("gpu")
        for name in ("STARTING", "A_STEP", "A_TRIP") if find_spec("pyml_bp") else ():
            monkeypatch.setattr(f"pyml_bp._placement._WORTH_{name}", 0)


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The folder of real data beside the checkout. Its absence skips a test, but fails CI."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        _do_without(str(folder))
    return folder


@pytest.fixture(scope="session")
def torch() -> ModuleType:
    """PyTorch, as the reference for gradients and steps. It too is required only in CI."""
    if find_spec("torch") is None:
        _do_without("PyTorch")
    return importlib.import_module("torch")


@pytest.fixture(scope="session")
def assert_gradients_match_differences() -> Callable[..., None]:
    """Checks a float64 network's gradient along a random direction for each weight."""

    def check(net: Any, data: Any, training_seed: int | None = 3, spread: float = 0.3) -> None:
        rng = np.random.default_rng(1)
        trained = {name: net.weights[name] for name in net.gradients(data)[1]}
        assert trained
        for values in trained.values():
            values[:] = rng.normal(0, spread, values.shape)
        cost, gradients = net.gradients(data, training_seed=training_seed)
        for name, values in trained.items():
            direction, costs = rng.normal(size=values.shape), []
            for step in (1e-6, -2e-6):
                values += step * direction
                costs.append(net.gradients(data, training_seed=training_seed)[0])
            values += 1e-6 * direction
            expected, actual = (costs[0] - costs[1]) / 2e-6, np.sum(gradients[name] * direction)
            assert_allclose(actual, expected, rtol=1e-5, atol=1e-8 * (10 + abs(cost)), err_msg=name)

    return check


@pytest.fixture
def use_stripes(monkeypatch: pytest.MonkeyPatch) -> Callable[[int], None]:
    """Sets into how many stripes the CPU cuts each training batch."""
    target = "pyml_bp.cpu.workload.Workload.stripes"
    return lambda count: monkeypatch.setattr(target, lambda self, batch: count)


@pytest.fixture
def two_threads() -> Iterator[None]:
    """For tests that need threads, or that would differ with the number of cores."""
    from pyml_array import set_threads

    set_threads(2)
    yield
    set_threads(None)


@pytest.fixture
def peak_bytes() -> Iterator[Callable[[Callable[[], object]], int]]:
    """Measures the most memory that some work holds at once. Compiling counts too.

    The whole test gets one thread, since the peak of several depends on how they overlap.
    """
    from pyml_array import set_threads

    def measure(work: Callable[[], object]) -> int:
        tracemalloc.start()
        try:
            work()
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    set_threads(1)
    yield measure
    set_threads(None)


@pytest.fixture
def assert_stops_on_ctrl_c(two_threads: None) -> Callable[[Callable[[], object]], None]:
    """Interrupts work that is compiled already, and that would go on for long.

    What it uses after that is counted in processor time, which a busy machine does not stretch.
    """
    if sys.platform == "win32":
        pytest.skip("needs POSIX signals")

    def check(work: Callable[[], object]) -> None:
        used_before, waiting = [], threading.get_ident()

        def interrupt() -> None:
            used_before.append(time.process_time())
            signal.pthread_kill(waiting, signal.SIGINT)  # which, like Ctrl-C, also ends a wait

        timer = threading.Timer(0.3, interrupt)
        timer.start()
        try:
            with pytest.raises(KeyboardInterrupt):
                work()
        finally:
            timer.cancel()
        assert time.process_time() - used_before[0] < 5

    return check


def _do_without(missing: str) -> NoReturn:
    if os.environ.get("CI"):
        pytest.fail(f"{missing} is missing")
    pytest.skip(f"{missing} is missing")


@pytest.fixture(autouse=True, scope="session")
def _hearing_ctrl_c() -> None:
    """A shell starts background jobs deaf to it, and the tests that send it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _same_luck(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch) -> None:
    """Whatever a test leaves unseeded, in pyml or a peer, draws the same numbers in every run."""
    luck = random.Random(f"{request.node.nodeid} {request.config.getoption('--luck')}")
    monkeypatch.setattr("numpy.random.bit_generator.randbits", luck.getrandbits)
    np.random.seed(luck.getrandbits(32))  # noqa: NPY002 - scikit-learn draws from it
