import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets, neural_network

from pyml_array import ConvergenceWarning, InputError, load, save
from pyml_bp import MLPClassifier, MLPRegressor
from pyml_bp._mlp.perceptron import Perceptron

pytestmark = pytest.mark.filterwarnings("ignore:.*(max_iter|Maximum iterations)")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(230, 6)) * (RNG.random((230, 6)) < 0.7)
NUMBERS = np.sin(X[:, 0]) + X[:, 1] * X[:, 2]
TASKS = {
    "binary": (MLPClassifier, np.where(NUMBERS > 0, "yes", "no")),
    "classes": (MLPClassifier, X[:, :4].argmax(axis=1)),
    "flags": (MLPClassifier, (X[:, :3] > 0).astype(int)),
    "number": (MLPRegressor, NUMBERS),
    "numbers": (MLPRegressor, X[:, :2] * X[:, 2:4]),
}
each_task = pytest.mark.parametrize(("kind", "y"), TASKS.values(), ids=TASKS)


def quick(kind=MLPRegressor, **options):
    defaults = {"hidden_layer_sizes": (17, 9), "max_iter": 5, "batch_size": 32, "random_state": 0}
    return kind(**defaults | options)


def outputs(model, rows=X):
    return getattr(model, "predict_proba", model.predict)(rows)


def first_partial_fit(model, rows, y):
    classes = {"classes": np.unique(y)} if isinstance(model, MLPClassifier) else {}
    return model.partial_fit(rows, y, **classes)


@each_task
@pytest.mark.parametrize(
    "options",
    [
        {"activation": "relu", "solver": "sgd", "alpha": 0.5},
        {"activation": "tanh", "solver": "sgd", "nesterovs_momentum": False},
        {"activation": "identity", "solver": "sgd", "learning_rate": "invscaling", "momentum": 0},
        {"activation": "logistic", "solver": "adam", "epsilon": 1e-14},
    ],
    ids=lambda options: options["activation"],
)
def test_from_the_same_weights_training_follows_scikit_learn(kind, y, options):
    options = options | {"shuffle": False, "learning_rate_init": 0.01, "warm_start": True}
    ours = quick(kind, **options, standardize=False, dtype="float64", max_iter=1).fit(X, y)
    theirs = quick(getattr(neural_network, kind.__name__), **options, max_iter=1).fit(X, y)
    ours.coefs_, ours.intercepts_ = copy.deepcopy((theirs.coefs_, theirs.intercepts_))
    ours.t_ = theirs.t_ = 0
    for model in (ours, theirs):
        model.set_params(max_iter=4).fit(X, y)
    assert_allclose(outputs(ours), outputs(theirs), atol=1e-6)
    assert_array_equal(ours.predict(X).shape, theirs.predict(X).shape)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-6)
    assert ours.loss_ == pytest.approx(theirs.loss_, rel=0.01)


def test_defaults_learn_unscaled_real_data():
    digits, labels = datasets.load_digits(return_X_y=True)
    model = MLPClassifier(random_state=0).fit(digits[::2], labels[::2])
    assert model.score(digits[1::2], labels[1::2]) > 0.95
    assert model.n_iter_ == len(model.loss_curve_) < 200


def test_pitfall_3_inputs_and_targets_near_a_billion():
    step = np.tile([0.0, 1.0], 100)
    model = MLPRegressor(random_state=0, tol=0).fit(1.7e9 + step[:, None], 3e9 + step)
    assert_allclose(model.predict([[1.7e9], [1.7e9 + 1]]) - 3e9, [0, 1], atol=0.02)


def test_pitfall_4_a_constant_column_or_target_is_harmless():
    padded = np.column_stack([X, np.full(len(X), 0.1)])
    model = quick().fit(padded, NUMBERS)
    assert_allclose(model.predict(padded + np.eye(7)[6] * 0.1), model.predict(padded), atol=0.2)
    assert_array_equal(quick().fit(X, np.full(len(X), 1e-9)).predict(X), 1e-9)


def test_pitfall_9_a_column_of_targets_equals_a_vector():
    model = quick().fit(X, NUMBERS[:, None])
    assert_array_equal(model.predict(X), quick().fit(X, NUMBERS).predict(X))
    assert model.score(X, model.predict(X)[:, None]) == 1
    with pytest.raises(InputError, match=r"\(230, 2\).*\(230,\)"):
        model.score(X, X[:, :2])
    with pytest.raises(InputError, match=r"\(230, 2\).*\(230, 1\)"):
        model.partial_fit(X, X[:, :2])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_pitfall_19_frames_are_matched_by_name(library):
    frame = pytest.importorskip(library).DataFrame
    area, rooms = X[:, 0], X[:, 1]
    model = quick().fit(frame({"area": area, "rooms": rooms}), NUMBERS)
    later = frame({"rooms": rooms, "area": area, "note": ["text"] * len(X)})
    assert_array_equal(model.predict(later), model.predict(X[:, :2]))
    with pytest.raises(InputError, match="'area' is missing"):
        model.predict(frame({"rooms": rooms, "note": area}))


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, np.asfortranarray, pd.DataFrame, np.int16, np.float32]
)
def test_the_container_changes_no_bit_and_is_left_alone(convert):
    table = np.round(X * 10)
    given, y = convert(table), NUMBERS.copy()
    y.flags.writeable = False
    expected = quick().fit(table, y).predict(table)
    assert_array_equal(quick().fit(given, y).predict(given), expected)
    assert_array_equal(given, table)


@each_task
@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_input_trains_like_dense(kind, y, layout):
    dense = quick(kind, standardize=False).fit(X / np.abs(X).max(axis=0), y)
    model = quick(kind, standardize="inputs").fit(layout(X), y)
    expected = outputs(dense, X / np.abs(X).max(axis=0))
    assert_allclose(outputs(model, layout(X)), expected, atol=1e-4)
    assert_allclose(outputs(model, X), expected, atol=1e-4)
    centred = quick(kind).fit(X, y)
    assert_array_equal(outputs(centred, layout(X)), outputs(centred, X))


@pytest.fixture
def second_peak(peak_bytes):
    return lambda work: (work(), peak_bytes(work))[1]  # the first run compiles


def test_sparse_input_is_never_made_dense(second_peak):
    words = sparse.random_array((3000, 50_000), density=2e-4, format="csr", rng=0)
    model = MLPRegressor(4, max_iter=1)
    assert second_peak(lambda: model.fit(words, np.arange(3000)).predict(words)) < 20e6


@pytest.mark.parametrize(
    ("convert", "copies"),
    [(np.float64, 0), (np.float32, 0), (np.asfortranarray, 1), (pd.DataFrame, 1), (np.uint8, 1)],
)
@pytest.mark.cpu
def test_fitting_takes_at_most_one_float32_copy(convert, copies, second_peak):
    table = convert(np.random.default_rng(0).random((50_000, 400)) * 100)
    model, y = quick(max_iter=1, early_stopping=True), np.arange(50_000.0)
    assert second_peak(lambda: model.fit(table, y)) < (copies + 0.25) * 50_000 * 400 * 4


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_a_narrow_table_takes_under_48_bytes_a_row(kind, second_peak):
    table = np.random.default_rng(0).random((400_000, 4))
    model, y = kind(4, max_iter=1, early_stopping=True), table.argmax(axis=1)
    assert second_peak(lambda: model.fit(table, y)) < 48 * len(table)


def test_a_row_predicts_the_same_alone_and_in_any_batch():
    model = quick(MLPClassifier, dropout=0.3).fit(X, TASKS["classes"][1])
    together = outputs(model, np.tile(X, (200, 1)))
    assert_array_equal(together[-len(X) :], np.vstack([outputs(model, row[None]) for row in X]))
    assert_allclose(together.sum(axis=1), 1, rtol=1e-12)


@each_task
def test_whole_weights_equal_repeated_rows(kind, y):
    counts = np.random.default_rng(1).integers(0, 4, len(X))
    model = quick(kind, batch_size=10_000, dtype="float64", alpha=1.0, max_iter=20)
    weighted = outputs(model.fit(X, y, sample_weight=counts))
    repeated = outputs(model.fit(X.repeat(counts, axis=0), y.repeat(counts, axis=0)))
    assert_allclose(weighted, repeated, atol=1e-9)


@pytest.mark.parametrize("scoring", ["score", "loss"])
def test_early_stopping_keeps_the_best_weights(scoring):
    y = np.where(np.random.default_rng(0).random(len(X)) < 0.25, 1, TASKS["classes"][1])
    model = MLPClassifier(learning_rate_init=0.02, scoring=scoring, random_state=0)
    model.fit(X[:150], y[:150], X_val=X[150:], y_val=y[150:])
    assert model.best_iter_ < model.n_iter_ < 200
    assert model.score(X[150:], y[150:]) == model.best_validation_score_
    loss = -np.log(model.predict_proba(X[150:])[np.arange(80), y[150:]]).mean()
    assert loss == pytest.approx(model.validation_loss_curve_[model.best_iter_ - 1], rel=1e-5)
    if scoring == "loss":
        assert loss == pytest.approx(min(model.validation_loss_curve_), rel=1e-5)
    else:
        assert model.best_validation_score_ == max(model.validation_scores_)


def test_validation_rows_take_no_part_in_training():
    noise = np.random.default_rng(0).normal(size=(200, 51))
    model = MLPRegressor(early_stopping=True, n_iter_no_change=60, validation_fraction=0.25)
    model.set_params(random_state=0, learning_rate_init=0.01).fit(noise[:, 1:], noise[:, 0])
    assert model.loss_ < 0.01
    assert model.best_validation_score_ < 0.1
    assert model.input_scaling_.weight == model.t_ / model.n_iter_ == 150


def test_dropout_holds_back_overfitting():
    noise = np.random.default_rng(0).normal(size=(200, 21))
    plain, dropped = (
        MLPRegressor(dropout=rate, random_state=0, batch_size=20, max_iter=100)
        .fit(noise[:, 1:], noise[:, 0])
        .score(noise[:, 1:], noise[:, 0])
        for rate in (0, 0.8)
    )
    assert 0 < dropped < plain - 0.3


def test_schedules_change_when_training_ends():
    def epochs(schedule):
        return (
            quick(learning_rate=schedule, tol=1e9, n_iter_no_change=2, max_iter=50)
            .fit(X, NUMBERS)
            .n_iter_
        )

    # 1e-3 falls below 1e-6 after five divisions, and each plateau takes three epochs.
    assert [epochs(each) for each in ("constant", "adaptive", "cosine")] == [4, 19, 50]
    with pytest.warns(ConvergenceWarning, match="max_iter=5"):
        quick().fit(X, NUMBERS)


@each_task
def test_partial_fits_add_up_to_one_fit_even_across_a_save(kind, y, tmp_path):
    options = {"shuffle": False, "dropout": 0.2}
    model = first_partial_fit(quick(kind, **options), X, y).partial_fit(X, y)
    save(model, tmp_path / "model.pyml")
    model = pickle.loads(pickle.dumps(load(tmp_path / "model.pyml").partial_fit(X, y)))
    expected = outputs(quick(kind, **options, max_iter=4).fit(X, y))
    assert_allclose(outputs(model.partial_fit(X, y)), expected, atol=1e-5)


def test_partial_fit_learns_the_scale_from_single_rows():
    model, inputs = MLPRegressor(learning_rate_init=0.003, random_state=0), 5e4 + 1e4 * X
    for row in np.random.default_rng(0).integers(len(X), size=1500):
        model.partial_fit(inputs[row : row + 1], inputs[row : row + 1, 0] * 3)
    assert model.score(inputs, inputs[:, 0] * 3) > 0.98


def test_later_rows_do_not_change_what_the_weights_mean():
    padded = np.column_stack([X, np.zeros(len(X))])
    model = quick(warm_start=True).fit(padded, NUMBERS).set_params(learning_rate_init=1e-20)
    before = model.predict(padded)
    model.partial_fit(padded[:50] * 100, NUMBERS[:50]).fit(padded * 3, NUMBERS + 100)
    assert_array_equal(model.predict(padded), before)
    # The constant column has no scale yet, and takes one when it first varies.
    assert model.partial_fit(padded + 1e6, NUMBERS).input_scaling_.scale[6] > 1e5


def test_warm_starts_draw_new_masks_and_keep_their_layers():
    model = quick(warm_start=True, max_iter=1, dropout=0.5, learning_rate_init=1e-20, shuffle=False)
    assert len({round(model.fit(X, NUMBERS).loss_, 5) for _ in range(3)}) == 3
    with pytest.raises(InputError, match=r"only with hidden_layer_sizes=\(17, 9\)"):
        model.set_params(activation="tanh").fit(X, NUMBERS)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.cpu
def test_an_interruption_loses_neither_weights_nor_the_optimizer(method, monkeypatch):
    def interrupt(network):
        raise KeyboardInterrupt

    model, twin = (quick(warm_start=True).partial_fit(X, NUMBERS) for _ in range(2))
    with monkeypatch.context() as patch:
        patch.setattr(Perceptron, "sum_of_squares", interrupt)  # it follows each epoch
        with pytest.raises(KeyboardInterrupt):
            getattr(model, method)(X + 5, NUMBERS + 100)
    assert_array_equal(*(each.partial_fit(X, NUMBERS).predict(X) for each in (model, twin)))
    assert model.loss_curve_ == twin.loss_curve_


def test_partial_fit_needs_all_classes_first():
    with pytest.raises(InputError, match="classes must be passed"):
        MLPClassifier().partial_fit(X[:1], ["a"])
    model = MLPClassifier().partial_fit(X[:1], ["a"], classes=["c", "b", "a"])
    assert outputs(model).shape == (len(X), 3)
    with pytest.raises(InputError, match="'d', not among the classes"):
        model.partial_fit(X[:1], ["d"])


def test_one_class_is_predicted_with_certainty():
    model = quick(MLPClassifier).fit(X, ["only"] * len(X))
    assert (model.predict(X[:1]), outputs(model, X[:1]).tolist()) == ("only", [[1]])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("warm_start", [False, True])
def test_failed_training_leaves_the_model_as_it_was(method, warm_start):
    model = quick(solver="sgd", warm_start=warm_start).fit(X, NUMBERS)
    before = model.predict(X)
    with pytest.raises(InputError, match="NaN"):
        getattr(model, method)(X + 5, NUMBERS * np.nan)
    with pytest.raises(InputError, match=r"diverged at step \d, with a learning rate of 1e\+09"):
        getattr(model.set_params(learning_rate_init=1e9), method)(X + 5, NUMBERS)
    assert_array_equal(model.predict(X), before)
    assert len(model.loss_curve_) == 5


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", (4, 0)),
        ("hidden_layer_sizes", "100"),
        ("hidden_layer_sizes", iter([4, 4])),
        ("alpha", 10**400),
        ("batch_size", np.array([1, 2])),
        ("epsilon", 1e-40),
        ("beta_2", 1 - 1e-9),
        ("activation", "rleu"),
        ("solver", "newton"),
        ("alpha", -1),
        ("batch_size", 0),
        ("learning_rate", 0.01),
        ("learning_rate_init", 0),
        ("max_iter", 2.5),
        ("random_state", -1),
        ("dropout", 1),
        ("standardize", "yes"),
        ("dtype", "float16"),
    ],
)
def test_bad_parameters_are_named(name, value):
    with pytest.raises(InputError, match=name):
        MLPRegressor(**{name: value}).fit(X, NUMBERS)


def test_a_network_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match=r"GiB of memory.*smaller layers"):
        MLPRegressor((10**6, 10**6)).fit(X, NUMBERS)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("coefs_", lambda coefs: [coefs[0][:, :-1], *coefs[1:]]),
        ("coefs_", lambda coefs: [coefs[0][:-1], *coefs[1:]]),
        ("coefs_", lambda coefs: coefs[:-1]),
        ("coefs_", lambda coefs: [each * np.nan for each in coefs]),
        ("coefs_", lambda coefs: []),
        ("intercepts_", lambda intercepts: intercepts[::-1]),
        ("classes_", lambda classes: classes[:-1]),
        ("n_features_in_", lambda count: 10**6),
        ("input_scaling_", lambda scaling: scaling.identity(2)),
        ("n_iter_", lambda count: None),
        ("activation_", lambda name: "eval"),
        ("out_activation_", lambda name: "identity"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(name, damage, tmp_path):
    model = quick(MLPClassifier).fit(X, TASKS["classes"][1])
    setattr(model, name, damage(getattr(model, name)))
    save(model, tmp_path / "model.pyml")
    with pytest.raises(InputError, match="can't load"):
        load(tmp_path / "model.pyml")
