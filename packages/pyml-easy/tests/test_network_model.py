import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyml_array import InputError
from pyml_easy import NetworkModel

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4))
X = (X - X.mean(axis=0)) / X.std(axis=0)
Y = X[:, 0] - X[:, 1] + 0.1 * RNG.normal(size=300)
Y = (Y - Y.mean()) / Y.std()
STEPS = {
    "optimizer": "sgd",
    "optimizer_settings": {"momentum": 0},
    "batch_size": "all",
    "validation_fraction": 0,
    "random_state": 0,
}


def weights_of(model):
    return [
        np.vstack([w, b]).astype(float)
        for w, b in zip(model.coefs_, model.intercepts_, strict=True)
    ]


def gradients(first, second):
    ones = np.ones((len(X), 1))
    hidden = np.tanh(np.hstack([X, ones]) @ first)
    error = (np.hstack([hidden, ones]) @ second - Y[:, np.newaxis]) / len(X)
    back = error @ second[:-1].T * (1 - hidden**2)
    return [np.hstack([X, ones]).T @ back, np.hstack([hidden, ones]).T @ error]


@pytest.mark.parametrize(
    "options",
    [
        {"l2": [0.3, 0.0], "l1": [0.0, 0.05], "penalise_biases": [False, True]},
        {"clip_value": 0.05},
        {"clip_norm": 0.1},
        {"max_norm": [0.6, None], "min_norm": [None, 1.9], "penalise_biases": [True, False]},
        {"throttle_min": 0.2, "throttle_ratio": 0.8, "throttle_slope": 2.0},
    ],
    ids=lambda options: next(iter(options)),
)
def test_steps_follow_their_formulas(options):
    start = NetworkModel(5, activation="tanh", epochs=1, learning_rate=1e-30, **STEPS).fit(X, Y)
    model = NetworkModel(5, activation="tanh", epochs=5, learning_rate=0.05, **STEPS, **options)
    layers, history = weights_of(start), []

    def setting(name, layer):
        return options.get(name, [0, 0])[layer]

    for epoch in range(5):
        u = min(1, epoch / 3)
        rate = 0.05 * (1 - (1 - options.get("throttle_min", 1)) * 3 * u / (1 + 2 * u))
        slopes = gradients(*layers)
        norm = np.sqrt(sum(np.sum(each**2) for each in slopes))
        for index, (weights, slope) in enumerate(zip(layers, slopes, strict=True)):
            own = weights if setting("penalise_biases", index) else weights[:-1]
            slope[: len(own)] += setting("l2", index) * own + setting("l1", index) * np.sign(
                own.round(12)
            )
            limit = options.get("clip_value", np.inf)
            weights -= (
                rate * slope.clip(-limit, limit) * min(1, options.get("clip_norm", np.inf) / norm)
            )
            lengths = np.linalg.norm(own, axis=0)
            bounds = setting("min_norm", index) or 0, setting("max_norm", index) or np.inf
            own *= lengths.clip(*bounds) / lengths
        history.append([each.copy() for each in layers])
    assert model.fit(X, Y).best_epoch_ > 1
    for ours, expected in zip(weights_of(model), history[model.best_epoch_ - 1], strict=True):
        assert_allclose(ours, expected, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        *({"optimizer": name} for name in ("adabelief", "adamax", "padam", "adagrad", "adadelta")),
        {"optimizer": "sgd", "optimizer_settings": {"nesterov": True}},
        {"optimizer": "rmsprop", "optimizer_settings": {"centered": True, "momentum": 0.5}},
        {"optimizer": "rprop", "throttle_min": 0.5},
        {"hidden": (32, 32), "activation": ["selu", "relu"], "dropout": [0.05, 0.1]},
        {"input_dropout": 0.02, "dropout_kind": ["gaussian", "bernoulli"]},
        {"hidden": (), "learning_rate": 0.01},
    ],
    ids=str,
)
def test_other_settings_learn_and_make_a_difference(options):
    model = NetworkModel(**{"hidden": 32, "epochs": 200, "random_state": 0} | options).fit(X, Y)
    assert model.score(X, Y) > 0.9
    without = {key: value for key, value in options.items() if key in ("hidden", "activation")}
    plain = NetworkModel(**{"hidden": 32, "epochs": 1, "random_state": 0} | without).fit(X, Y)
    assert model.loss_curves_[0][0] != plain.loss_curves_[0][0]


def test_the_weights_with_the_lowest_held_out_loss_are_kept():
    noisy = Y + np.random.default_rng(1).normal(size=300)
    model = NetworkModel(attempts=3, patience=15, learning_rate=0.003, gap=0, random_state=0)
    curves = model.fit(X, noisy, times=np.arange(300)).validation_curves_
    assert len({curve[0] for curve in curves}) == 3
    assert all(len(curve) <= curve.argmin() + 16 for curve in curves)
    lowest = min(curve.min() for curve in curves)
    assert curves[model.best_attempt_ - 1][model.best_epoch_ - 1] == lowest
    error = np.mean((model.predict(X[255:]) - noisy[255:]) ** 2)
    assert error / noisy[:255].var() / 2 == pytest.approx(lowest, rel=1e-4)
    assert model.confidence_ == pytest.approx(error**-0.5)


def test_a_perfect_fit_ends_all_attempts():
    model = NetworkModel(attempts=5, learning_rate=0.02, random_state=0)
    assert len(model.fit([[0], [1]], ["no", "yes"]).loss_curves_) == 1
    assert len(model.loss_curves_[0]) < 500


@pytest.mark.parametrize("flags", [False, True])
def test_class_weights_are_off_by_default_and_weigh_each_row_by_its_class(flags):
    rare = np.arange(400) % 10 == 0
    y = np.column_stack([rare, ~rare]) if flags else rare
    blank, options = np.zeros((400, 1)), STEPS | {"learning_rate": 1.0, "epochs": 200}
    plain = NetworkModel((), **options).fit(blank, y).predict_proba([[0]])[0]
    assert sorted(plain) == pytest.approx([0.1, 0.9], abs=0.005)
    weighed = NetworkModel((), class_weight="balanced", **options).fit(blank, y)
    mass = np.array([n / (1 - (399 / 400) ** n) for n in (40, 360)])
    assert sorted(weighed.predict_proba([[0]])[0]) == pytest.approx(mass / mass.sum(), abs=0.005)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"activation": "identity"}, "activation must be one of"),
        ({"dropout": [0.1]}, "dropout must be one value, or 2"),
        ({"l2": [0, 0, -1]}, r"l2\[2\] must be"),
        ({"hidden": (8, 0)}, r"hidden\[1\] must be"),
        ({"clip_value": 1, "clip_norm": 1}, "exclude each other"),
        ({"optimizer": "rprop", "dropout": 0.1}, "no dropout"),
        ({"optimizer": "rprop", "batch_size": 8}, "batch_size"),
        ({"optimizer_settings": {"beta1": 0.5}}, "Did you mean 'beta_1'"),
        ({"class_weight": "balanced"}, "regression"),
        ({"optimizer": "sgd", "learning_rate": 1e3}, "diverged"),
        ({"hidden": (10**6, 10**6)}, "GiB"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(InputError, match=message):
        NetworkModel(**options).fit(X, Y)
