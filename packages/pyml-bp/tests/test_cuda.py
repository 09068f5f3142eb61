"""The CUDA back end, beyond each lump and update, which their own tests compare with the CPU."""

import copy
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml_array import InputError, cuda_available, load, save
from pyml_array.cuda.arrays import on_gpu, to_host
from pyml_bp import MLPClassifier, MLPRegressor, Network
from pyml_bp import lumps as L
from pyml_bp.cuda.launcher import Launcher
from pyml_opt import SGD, Adam, ConjugateGradient, Hook, Monitor, counters

pytestmark = [pytest.mark.filterwarnings("ignore:.*max_iter"), pytest.mark.cpu]
RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 6))
DATA = {"x": X, "y": np.sin(X[:, :2])}


def network(hidden=8, dtype="float64", **options):
    output = L.Dense(L.Dropout(L.Tanh(L.Dense(L.Input(6), hidden)), 0.1), 2)
    loss = L.SquaredDifference(output, L.Input(2, "y"))
    return Network(output, loss, dtype=dtype, random_state=0, **options)


def flat(net):
    return np.concatenate([*net.weights.values()], axis=None)


@pytest.fixture
def launches(monkeypatch):
    """The programs whose passes are launched."""
    programs, launch = [], Launcher.launch
    monkeypatch.setattr(
        Launcher,
        "launch",
        lambda self, *args: (programs.append(self._program), launch(self, *args)),
    )
    return programs


@settings(max_examples=12, suppress_health_check=list(HealthCheck))
@given(
    rows=st.sampled_from([1, 3, 33, 300, 1100]),
    sizes=st.tuples(*[st.sampled_from([1, 2, 7, 20, 64, 190, 300])] * 3),
    dtype=st.sampled_from(["float32", "float64"]),
)
def test_products_of_any_shape_match_numpy(gpu, rows, sizes, dtype):
    x, first, second = (
        L.Input(sizes[0]),
        L.Weight(*sizes[:2], name="a"),
        L.Weight(*sizes[1:], name="b"),
    )
    net = Network(
        y := x @ first @ second, y * L.Input(sizes[2], "slope"), dtype=dtype, device="cuda"
    )
    x, slope = (RNG.normal(size=(rows, size)) for size in sizes[::2])
    (cost, gradients), (a, b) = net.gradients({"x": x, "slope": slope}), net.weights.values()
    tolerance = {"atol": 2e-5 if dtype == "float32" else 1e-12}
    assert_allclose(cost, np.sum(x @ a @ b * slope) / rows, **tolerance)
    assert_allclose(gradients["a"], x.T @ slope @ b.T / rows, **tolerance)
    assert_allclose(gradients["b"], a.T @ x.T @ slope / rows, **tolerance)


@pytest.mark.parametrize("options", [{"batch_size": 1}, {"batch_size": 64, "max_rows": 5}])
def test_replayed_graphs_and_passes_train_as_the_cpu_does(assert_same_on_gpu, options):
    assert_same_on_gpu(network(), DATA, Adam(lambda step: 0.01 / (1 + step)), epochs=2, **options)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_large_products_go_to_cublas(assert_same_on_gpu, monkeypatch, launches, dtype):
    monkeypatch.setattr("pyml_bp.cuda.sharing._WORTH_BLAS", 0)
    monkeypatch.setattr("pyml_bp.cuda.sharing._FEW_WEIGHTS", 0)
    net = network(21, dtype)
    assert_same_on_gpu(net, DATA, SGD(0.1), batch_size=8, epochs=2, tolerance=1e-5)
    assert sum(not hasattr(each, "name") for each in launches[0].each_pass) == 8  # all products


def test_only_tf32_rounds_the_factors(gpu):
    if "emulated" in gpu.name:
        pytest.skip("it takes a real GPU")
    x = RNG.normal(size=(1024, 512)).astype(np.float32)
    net = Network(L.Dense(L.Input(512), 512, name="d"), device="cuda")
    exact = x.astype(float) @ net.weights["d.weights"]
    assert abs(net.predict(x) - exact).max() < 2e-5
    net.precision = "tf32"
    assert 1e-4 < abs(net.predict(x) - exact).max() < 1e-2


def test_a_large_tf32_gradient_is_right(gpu):
    if "emulated" in gpu.name:
        pytest.skip("it takes a real GPU")
    data = {"x": RNG.normal(size=(2051, 2049)), "y": RNG.normal(size=(2051, 2060))}
    output = L.Input(2049) @ L.Weight(2049, 2060, name="w")
    net = Network(output, output * L.Input(2060, "y"), device="cuda", precision="tf32")
    assert_allclose(net.gradients(data)[1]["w"], data["x"].T @ data["y"] / 2051, atol=2e-4)


def test_a_small_step_is_two_kernels(gpu, launches):
    MLPClassifier((64, 64), batch_size=32, max_iter=1, device="cuda").fit(X, X[:, 0] > 0)
    assert len(launches[0].each_pass) == 2


@pytest.mark.parametrize(
    "options", [{"early_stopping": True, "dropout": 0.1, "batch_size": 50}, {"solver": "lbfgs"}]
)
def test_estimators_agree_and_move_between_devices(gpu, tmp_path, options):
    options = options | {"max_iter": 5, "dtype": "float64", "random_state": 0}
    x, y = X * 10 + 1e6, X[:, :3].argmax(axis=1)
    models = [MLPClassifier(8, device=own, **options).fit(x, y) for own in ("cpu", "cuda")]
    assert_allclose(models[1].loss_curve_, models[0].loss_curve_)
    for model, other in zip(models, ("cuda", "cpu"), strict=True):
        save(model, tmp_path / "model")
        loaded = load(tmp_path / "model")
        assert loaded.device != "cuda"
        loaded.set_params(device=other)
        assert_allclose(loaded.predict_proba(x), models[0].predict_proba(x), atol=1e-9)


def test_partial_fit_carries_its_state_from_device_to_device(gpu):
    models = [MLPRegressor(8, dtype="float64", random_state=0, device="cpu") for _ in range(2)]
    for device in ("cuda", "cuda", "cpu", "cuda"):
        models[0].partial_fit(*DATA.values())
        models[1].set_params(device=device).partial_fit(*DATA.values())
    assert_allclose(models[1].coefs_[0], models[0].coefs_[0])


def test_hooks_and_monitors_see_and_change_the_latest_weights(gpu):
    outcomes = []
    for net in (network(device="cpu"), network(device="cuda")):

        def shrink(run):
            run.x["dense1.weights"] *= 0.5
            run.optimizer = Adam(0.1 / run.steps)

        error = Monitor(counters.RMSE(), "y", "output")
        net.fit(DATA, epochs=2, hooks=[Hook(shrink, steps=3)], monitors=[error])
        net.fit(iter([DATA] * 3), resume=net.run_).fit(DATA, ConjugateGradient(), steps=3)
        outcomes.append([*flat(net), error.counter.value])
    assert_allclose(*outcomes, rtol=1e-6)


def test_arrays_on_the_gpu_give_arrays_there(gpu, launches):
    x, y = gpu.array(X), gpu.array(X[:, 0] > 0)
    model = MLPClassifier(8, max_iter=2, random_state=0).fit(x, y)
    assert launches
    on_cpu = MLPClassifier(8, max_iter=2, random_state=0, device="cpu").fit(x, y)
    chances = model.predict_proba(x)
    assert on_gpu(chances)
    assert_allclose(to_host(chances), on_cpu.predict_proba(X), atol=1e-6)
    assert model.score(x, y) == on_cpu.score(X, to_host(y))
    net = network()
    output = net.predict(x[::2, ::-1])
    assert on_gpu(output)
    assert_allclose(to_host(output), net.predict(X[::2, ::-1]))
    assert_allclose(to_host(net.predict(list(x[:3]))), net.predict(X[:3]))
    scaled = L.Input(6) @ L.Weight(6, 6, initial=x[:6]) * L.Constant(x[0])
    assert_allclose(Network(scaled, dtype="float64").predict(X), X @ X[:6] * X[0])
    x[7, 2] = np.nan
    with pytest.raises(InputError, match=r"NaN .* at row 7, column 2"):
        net.predict(x)


def test_auto_takes_the_gpu_only_for_a_large_job(gpu, launches):
    net, data = (
        network(8000, "float32"),
        {name: np.tile(each, (7, 1)) for name, each in DATA.items()},
    )
    net.fit(data).fit(iter([DATA])).predict(X)
    assert not launches
    net.fit(data, batch_size=1050, until=lambda run: True)  # it might have gone on for ever
    assert launches


def test_an_iterator_s_code_sees_and_changes_the_latest_weights(gpu):
    def batches(inner):
        for _ in range(3):
            inner.fit(DATA, SGD(0.1), steps=1)
            yield DATA

    outcomes = []
    for device in ("cpu", "cuda"):
        output = (inner := network(device="cpu"))(L.Input(6))
        Network(output, output**2, random_state=0, device=device).fit(batches(inner), SGD(0.1))
        outcomes.append(flat(inner))
    assert_allclose(*outcomes)


def test_statistics_that_are_read_in_training_agree_on_a_large_batch(assert_same_on_gpu):
    output = L.BatchNorm(L.Dense(L.Input(6), 2), batch_size=64, use_population=True, decay=0.8)
    net = Network(output, L.Sine(output), dtype="float64", random_state=0)
    assert_same_on_gpu(net, np.tile(X, (8, 1)), SGD(0.1), batch_size=1200, epochs=2)


def test_predicting_makes_do_with_the_memory_at_hand(gpu, limit_gpu_memory, monkeypatch):
    x = RNG.integers(9, size=(1100, 6))
    expected = network(500, device="cpu").predict(x)
    monkeypatch.setattr("pyml_bp._feeds._LARGE_BLOCK_CELLS", 6300)
    limit_gpu_memory(2**23)
    assert_allclose(network(500, device="cuda").predict(x), expected)


def test_auto_takes_the_cpu_for_a_batch_that_does_not_fit(gpu, limit_gpu_memory, launches):
    data, options = {name: gpu.array(each) for name, each in DATA.items()}, {"batch_size": 150}
    expected = flat(network(20_000, device="cpu").fit(DATA, **options))
    limit_gpu_memory(2**24)
    assert_allclose(flat(network(20_000).fit(data, **options)), expected)
    assert not launches


@pytest.mark.parametrize("x", [X, sparse.csr_array(X.clip(0))])
def test_data_that_does_not_fit_goes_in_slices(assert_same_on_gpu, gpu, monkeypatch, x):
    monkeypatch.setattr(gpu, "has_room", lambda size: size < 1000)
    monkeypatch.setattr("pyml_bp.cuda.supply._SLICE_BYTES", 2000)
    assert_same_on_gpu(network(), DATA | {"x": x}, batch_size=8, epochs=2)


def test_running_out_of_memory_is_a_clear_error_and_changes_nothing(gpu, limit_gpu_memory):
    before = flat(net := network(20_000, device="cuda"))
    limit_gpu_memory(2**24)
    with pytest.raises(InputError, match="the GPU is out of memory"):
        net.fit(DATA, batch_size=150)
    assert_array_equal(flat(net), before)


def test_ctrl_c_leaves_a_run_that_goes_on(gpu, monkeypatch):
    whole, launch = network(device="cuda").fit(DATA, batch_size=5), Launcher.launch
    with monkeypatch.context() as patch:
        patch.setattr(
            Launcher, "launch", lambda *args: (signal.raise_signal(signal.SIGINT), launch(*args))
        )
        with pytest.raises(KeyboardInterrupt):
            (net := network(device="cuda")).fit(DATA, batch_size=5)
    done = net.run_.steps
    assert 0 < done < 30
    assert_array_equal(flat(net.fit(DATA, resume=net.run_, steps=30 - done)), flat(whole))


def test_the_same_seed_gives_the_same_bits(gpu):
    looked_up = L.Embedding(L.Input(40), 5, 33)
    net = Network(looked_up, L.Sine(looked_up), random_state=0, device="cuda")
    twin, ids = copy.deepcopy(net), RNG.integers(5, size=(64, 40))
    assert_array_equal(flat(net.fit(ids)), flat(twin.fit(ids)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_share_the_gpu_and_a_fork_does_without(gpu, monkeypatch):
    if "emulated" in gpu.name:
        pytest.skip("it takes a real GPU")
    monkeypatch.setattr("pyml_bp.cuda.sharing._WORTH_BLAS", 0)

    def trained(device):
        return flat(network(device=device).fit(DATA, batch_size=2, epochs=3))

    expected = trained("cuda")
    with ThreadPoolExecutor(4) as threads:
        for result in threads.map(trained, ["cuda"] * 8):
            assert_array_equal(result, expected)
    with multiprocessing.get_context("fork").Pool(1) as forked:
        assert not forked.apply(cuda_available)


def test_a_large_array_arrives_whole(gpu):
    values = RNG.random((3001, 3001))
    assert_array_equal(to_host(gpu.array(values)), values)


def test_without_a_gpu_cuda_is_an_error_and_auto_is_silent():
    script = (
        "import pyml_array, pyml_bp as bp, pyml_bp._placement as placement, pytest\n"
        "placement._WORTH_STARTING = placement._WORTH_A_STEP = 0\n"
        "assert not pyml_array.cuda_available()\n"
        "assert bp.Network(2 * bp.lumps.Input(1)).predict([1]) == 2\n"
        "with pytest.raises(pyml_array.InputError, match='pip install \"cupy-cuda13x'):\n"
        "    bp.MLPRegressor(device='cuda').fit([[1]], [1])"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", script], env=hidden, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert "cuda" not in done.stderr.lower()


@pytest.mark.parametrize("options", [{"device": "gpu"}, {"precision": "half"}])
def test_unknown_settings_are_named(options):
    with pytest.raises(InputError, match=f"{next(iter(options))} must be one of"):
        network(**options)
