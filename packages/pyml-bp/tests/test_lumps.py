"""Every lump: its value against NumPy and SciPy, and its gradient against finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special, stats

from pyml_array.formula import exp, log, maximum
from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_bp._graph.structure import Structure
from pyml_opt import SGD

ROWS, SIZE = 7, 36
RNG = np.random.default_rng(0)
X, Z = RNG.normal(size=(2, ROWS, SIZE))
SHARES = RNG.random((ROWS, SIZE)) * (RNG.random((ROWS, SIZE)) < 0.3)
LABELS, WEIGHTS = RNG.integers(3, size=(ROWS, 12)), RNG.random(SIZE)
TABLE, SQUARE = RNG.normal(size=(3, 19)), RNG.normal(size=(SIZE, SIZE)) / 6
DATA = {"x": X, "z": Z, "labels": LABELS, "shares": sparse.csr_array(SHARES), "each": SHARES}


def z():
    return L.Input(SIZE, "z")


def labels():
    return L.Input(12, "labels")


def weight(values):
    return L.Weight(*np.atleast_2d(values).shape, initial=values)


def grouped(x, size):
    return x.reshape(ROWS, -1, size)


def softmax(x, size):
    return special.softmax(grouped(x, size), axis=2).reshape(x.shape)


def picked(x, size, classes):
    return np.take_along_axis(grouped(x, size), classes[:, :, None], 2)[:, :, 0]


def winners(x, size):
    return (grouped(x, size) == grouped(x, size).max(axis=2, keepdims=True)).reshape(x.shape)


def shared(h):
    square = weight(SQUARE)
    return L.Tanh(h @ square) @ square.T + h


def leaky_beside_a_kept_product(h):
    gate = h * (h @ SQUARE)
    return L.Elementwise(lambda z: maximum(z, 0.1 * z), gate + h) @ SQUARE + gate @ SQUARE


def selu(x):
    return 1.0507009874 * np.where(x > 0, x, 1.6732632424 * np.expm1(x))


def binary(x, target, of_0=1, of_1=1):
    return -of_1 * target * special.log_expit(x) - of_0 * (1 - target) * special.log_expit(-x)


def pair_distances(x, dimensions):
    points = grouped(x, dimensions)
    return np.linalg.norm(points[:, :, None] - points[:, None], axis=3).reshape(ROWS, -1)


def gaussian_costs(means, covariances, targets):
    size = targets.shape[1]
    rows = zip(means + 0 * targets, covariances.reshape(-1, size, size), targets, strict=True)
    return np.array([[-stats.multivariate_normal(m, c).logpdf(y)] for m, c, y in rows])


# A lump of `h`, and the same of an array. With no reference, it is the identity when predicting.
CASES = {
    "abs": (abs, np.abs),
    "exp": (L.Exp, np.exp),
    "bent identity": (L.BentIdentity, lambda x: (np.hypot(x, 1) - 1) / 2 + x),
    "elliot": (L.ElliotSig, lambda x: x / (1 + abs(x))),
    "elu": (L.ELU, lambda x: np.where(x > 0, x, np.expm1(x))),
    "gelu": (L.GELU, lambda x: x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))),
    "hard limit": (lambda h: L.HardLim(h) + h, lambda x: (x >= 0) + x),
    "leaky relu": (L.LeakyReLU, lambda x: np.maximum(x, x / 100)),
    "linear": (L.Linear, None),
    "radial basis": (L.RadBas, lambda x: np.exp(-(x**2))),
    "relu": (L.ReLU, lambda x: x.clip(0)),
    "scaled tanh": (L.ScaledTanh, lambda x: 1.7159 * np.tanh(2 * x / 3)),
    "selu": (L.SELU, selu),
    "sigmoid": (L.Sigmoid, special.expit),
    "sine": (lambda h: L.Sine(9 * h), lambda x: np.sin(9 * x)),
    "softplus": (L.Softplus, lambda x: np.log1p(np.exp(x))),
    "tanh": (L.Tanh, np.tanh),
    "own formula": (
        lambda h: L.Elementwise(lambda a, b: log(1 + exp(a) * b * b), h, h),
        lambda x: np.log1p(np.exp(x) * x * x),
    ),
    "operators": (
        lambda h: 1 - h * L.Sigmoid(h) + (-h) ** 3 / (2 + h**2) ** 0.5,
        lambda x: 1 - x * special.expit(x) - x**3 / (2 + x**2) ** 0.5,
    ),
    "sum of three": (lambda h: L.Add(h, z(), weight(WEIGHTS)), lambda x: x + Z + WEIGHTS),
    "repeated column": (lambda h: h * L.Sum(h) * weight(2.0), lambda x: 2 * x * x.sum(1)[:, None]),
    "shared weight": (shared, lambda x: np.tanh(x @ SQUARE) @ SQUARE.T + x),
    "through one unit": (
        lambda h: h @ (column := weight(SQUARE[:, :1])) @ column.T,
        lambda x: x @ SQUARE[:, :1] @ SQUARE[:, :1].T,
    ),
    "computed weight": (
        lambda h: h @ L.Tanh(weight(SQUARE[:, :3]) @ weight(TABLE)),
        lambda x: x @ np.tanh(SQUARE[:, :3] @ TABLE),
    ),
    "ignored input": (
        lambda h: h @ L.Elementwise(lambda a, b: a, weight(SQUARE[:, :1]), weight(SQUARE)),
        lambda x: x @ SQUARE[:, :1] + 0 * x,
    ),
    "maximum of a kept product": (
        leaky_beside_a_kept_product,
        lambda x: (np.maximum(s := x * (x @ SQUARE) + x, s / 10) + x * (x @ SQUARE)) @ SQUARE,
    ),
    "dense with peepholes": (
        lambda h: L.Dense(
            [h, z()],
            peepholes=h,
            weights=[weight(SQUARE), weight(SQUARE.T)],
            peephole_weights=weight(WEIGHTS),
            bias=weight(X[0]),
        ),
        lambda x: x @ SQUARE + Z @ SQUARE.T + x * WEIGHTS + X[0],
    ),
    "embedding": (
        lambda h: L.Embedding(labels()[:, 2:5], table=weight(TABLE)) * h[:, 0],
        lambda x: TABLE[LABELS[:, 2:5]].reshape(ROWS, -1) * x[:, :1],
    ),
    "concat and slice": (
        lambda h: L.Concat(L.Tanh(h[:, 3:20]), h[:, -1], z(), h[:, :5][:, 1:] * h[:, 2]),
        lambda x: np.hstack([np.tanh(x[:, 3:20]), x[:, -1:], Z, x[:, 1:5] * x[:, 2:3]]),
    ),
    "ref": (lambda h: L.Ref(h, [3, -1, 3, 35]), lambda x: x[:, [3, 0, 3, 35]] * [1, 0, 1, 1]),
    "ref by row": (lambda h: L.Ref(h, labels()), lambda x: np.take_along_axis(x, LABELS, 1)),
    "ref into a weight": (
        lambda h: L.Ref(weight(WEIGHTS), labels()) * h[:, 0],
        lambda x: WEIGHTS[LABELS] * x[:, :1],
    ),
    "rep and stretch": (
        lambda h: L.Rep(h[:, :5], 3) * L.Stretch(h[:, 4:7], 5) + L.Rep(weight(X[0, :3]), 5),
        lambda x: np.tile(x[:, :5], 3) * x[:, 4:7].repeat(5, 1) + np.tile(X[0, :3], 5),
    ),
    "distances": (lambda h: L.Distances(h, 6), lambda x: pair_distances(x, 6)),
    "periodic": (lambda h: L.Periodic(h, weight(0.7)), lambda x: np.sin(np.pi * x / 0.7)),
    "rough exponential": (
        lambda h: L.RoughExponential(L.ReLU(h), *map(weight, (-2.0, 0.7, 1.3))),
        lambda x: 2 * np.exp(-((x.clip(0) / 0.7) ** 1.3) / 2),
    ),
    "too high a roughness": (
        lambda h: L.RoughExponential(h, roughness=weight(3.0)),
        lambda x: np.exp(-(x**2) / 2),
    ),
    "gaussian process": (
        lambda h: L.GaussianProcess(
            h[:, :6], L.RoughExponential(L.Distances(h[:, :12], 2)), h[:, 30:], weight(-0.1)
        ),
        lambda x: gaussian_costs(
            x[:, :6],
            np.exp(-(pair_distances(x[:, :12], 2) ** 2) / 2) + 0.1 * np.eye(6).ravel(),
            x[:, 30:],
        ),
    ),
    "gaussian process of one point": (
        lambda h: L.GaussianProcess(0.5, weight(2.0), h[:, 0]),
        lambda x: gaussian_costs(0.5, np.full(ROWS, 2.0), x[:, :1]),
    ),
    "gaussian process with one matrix, which counts by its symmetric part": (
        lambda h: L.GaussianProcess(weight(0.2), L.Tanh(weight(X[0, :9])), h[:, :3], noise=3),
        lambda x: gaussian_costs(
            0.2,
            np.tile((a := np.tanh(X[0, :9]).reshape(3, 3)) + a.T + 6 * np.eye(3), (ROWS, 1)) / 2,
            x[:, :3],
        ),
    ),
    "batch norm": (L.BatchNorm, lambda x: x / 1.0001**0.5),
    "batch norm of sub-batches": (
        lambda h: L.BatchNorm(h, batch_size=3),
        lambda x: x / 1.0001**0.5,
    ),
    "dropout": (lambda h: L.Dropout(L.Dropout(h, 0.3) * h, 0.5), np.square),
    "dropout of a column": (lambda h: h * L.Dropout(h[:, 0], 0.2), lambda x: x * x[:, :1]),
    "gaussian dropout": (L.GaussianDropout, None),
    "alpha dropout": (L.AlphaDropout, None),
    "gaussian noise": (lambda h: h * L.GaussianRandom(SIZE, 3, 2), lambda x: 3 * x),
    "binary sample": (lambda h: h * L.SampleBinary(L.HardLim(h)), lambda x: x.clip(0)),
    "loss": (lambda h: L.Loss(h, z()[:, 0]), lambda x: (x.sum(1) * Z[:, 0])[:, None]),
    "loss on weights": (lambda h: h * L.Loss(weight(TABLE) ** 2), lambda x: x * (TABLE**2).sum()),
    "squared difference": (lambda h: L.SquaredDifference(z(), h), lambda x: (x - Z) ** 2),
    "binary cross-entropy": (
        lambda h: L.BinaryCrossEntropy(h, L.Input(SIZE, "each")),
        lambda x: binary(x, SHARES),
    ),
    "weighted binary cross-entropy": (
        lambda h: L.BinaryCrossEntropy(h, L.Sigmoid(-h), class_weights=SQUARE[:, :2] ** 2),
        lambda x: binary(x, special.expit(-x), *SQUARE[:, :2].T ** 2),
    ),
    "cross-entropy": (
        lambda h: L.SoftmaxCrossEntropy(h, labels()[:, 1]),
        lambda x: -np.log(picked(softmax(x, SIZE), SIZE, LABELS[:, 1:2])),
    ),
    "weighted cross-entropy of groups": (
        lambda h: L.SoftmaxCrossEntropy(h, labels(), 3, class_weights=WEIGHTS[:3]),
        lambda x: -np.log(picked(softmax(x, 3), 3, LABELS)) * WEIGHTS[LABELS],
    ),
    "cross-entropy with sparse shares": (
        lambda h: L.SoftmaxCrossEntropy(h, L.Input(SIZE, "shares"), class_weights=WEIGHTS),
        lambda x: -(SHARES * WEIGHTS * np.log(softmax(x, SIZE))).sum(1, keepdims=True),
    ),
    "cross-entropy with a computed target": (
        lambda h: L.SoftmaxCrossEntropy(h, h * h, 18),
        lambda x: -grouped(x * x * np.log(softmax(x, 18)), 18).sum(2),
    ),
}
for n in (1, 2, 3, 18, SIZE):
    CASES |= {
        f"sum of {n}": (lambda h, n=n: L.Sum(h, n), lambda x, n=n: grouped(x, n).sum(2)),
        f"max of {n}": (lambda h, n=n: L.Max(h, n), lambda x, n=n: grouped(x, n).max(2)),
        f"min of {n}": (lambda h, n=n: L.Min(h, n), lambda x, n=n: grouped(x, n).min(2)),
        f"channel of {n}": (lambda h, n=n: L.MaxChannel(h, n), lambda x, n=n: x * winners(x, n)),
        f"softmax of {n}": (lambda h, n=n: L.Softmax(h, n), lambda x, n=n: softmax(x, n)),
        f"log softmax of {n}": (
            lambda h, n=n: L.LogSoftmax(h, n),
            lambda x, n=n: np.log(softmax(x, n)),
        ),
        f"normalized {n}": (
            lambda h, n=n: L.Normalized(L.Exp(h), n, scale=2),
            lambda x, n=n: 2 * softmax(x, n),
        ),
    }


def test_the_cases_cover_every_lump():
    used = set()
    for build, _ in CASES.values():
        used |= {type(lump).__name__ for lump in Structure(build(L.Input(SIZE)), None).computed}
    assert set(L.__all__) - used == {"Lump", "balanced_weights"}


@pytest.mark.parametrize(("build", "reference"), CASES.values(), ids=CASES)
def test_each_lump_has_the_right_value(build, reference):
    actual = Network(build(L.Input(SIZE)), dtype="float64").predict(DATA)
    assert_allclose(actual, reference(X) if reference else X, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("build", [build for build, _ in CASES.values()], ids=CASES)
def test_each_lump_matches_finite_differences(assert_matches_finite_differences, build):
    lump = build(L.Dense(L.Input(SIZE), SIZE) * 0.3)
    assert_matches_finite_differences(
        lump * L.Input(lump.size, "y"), DATA | {"y": RNG.normal(size=(ROWS, lump.size))}
    )


@pytest.mark.parametrize("build", [build for build, _ in CASES.values()], ids=CASES)
def test_each_lump_is_the_same_on_a_gpu(assert_same_on_gpu, build):
    lump = build(L.Input(SIZE) * L.Weight(1, SIZE, initial=0.5))
    net = Network(lump, L.Sine(lump), dtype="float64", random_state=0)
    assert_same_on_gpu(net, DATA, SGD(0.01), batch_size=4)


def test_batch_norm_s_gradient_when_predicting(assert_matches_finite_differences):
    assert_matches_finite_differences(L.BatchNorm(L.Dense(L.Input(SIZE), SIZE)) * z(), DATA, None)


def fitted(lump, size):
    return lump if lump.size == size else L.Dense(lump, size)


def in_groups(kind, size):
    return lambda a, b: kind(fitted(a, size * -(-a.size // size)), size)


MOVES = [
    lambda a, b: L.Dense([a, b], b.size + 3, peepholes=()),
    lambda a, b: L.Dense(a, peepholes=b),
    lambda a, b: a + fitted(b, a.size),
    lambda a, b: L.Tanh(a) * L.Dense(b, 1),
    lambda a, b: L.Concat(a, b, a),
    lambda a, b: a[:, a.size // 2 :],
    lambda a, b: a[:, 0] * b,
    lambda a, b: L.Tanh(a @ (tied := L.Weight(a.size, b.size))) @ tied.T,
    lambda a, b: L.BatchNorm(a),
    lambda a, b: L.BatchNorm(a, batch_size=4),
    lambda a, b: L.Dropout(a, 0.3),
    lambda a, b: L.Sigmoid(a),
    lambda a, b: L.Sum(a),
    in_groups(L.Max, 2),
    in_groups(L.MaxChannel, 3),
    in_groups(L.Softmax, 2),
    in_groups(L.LogSoftmax, 3),
]


@settings(max_examples=40)
@given(
    rows=st.integers(1, 40),
    sizes=st.tuples(st.integers(1, 40), st.integers(1, 20)),
    moves=st.lists(st.tuples(st.sampled_from(MOVES), st.integers(0, 9)), min_size=2, max_size=7),
)
def test_random_graphs_match_finite_differences(
    assert_matches_finite_differences, rows, sizes, moves
):
    rng = np.random.default_rng(sizes)
    lumps = [L.Embedding(L.Input(2, "ids"), 5, sizes[1]), L.Dense(L.Input(3), sizes[0])]
    for move, other in moves:
        lumps.append(move(lumps[-1], lumps[other % len(lumps)]))
    loss = L.Sum(lumps[-1] * L.Input(lumps[-1].size, "y")) + L.Sum(L.Tanh(lumps[-2]))
    data = {"x": rng.normal(size=(rows, 3)), "y": rng.normal(size=(rows, lumps[-1].size))}
    assert_matches_finite_differences(loss, data | {"ids": rng.integers(-1, 5, (rows, 2))})


@pytest.mark.parametrize("kind", [L.ELU, L.SELU, L.GELU, L.Softplus, L.RadBas, L.Sine, L.ElliotSig])
def test_activations_and_their_gradients_survive_large_values(kind):
    lump = kind(L.Input(4) * L.Weight(1, 4, initial=1.0, name="w"))
    cost, gradients = Network(lump, lump).gradients([[-1e9, -200, 200, 1e9]])
    assert np.isfinite([cost, *gradients["w"][0]]).all()


def test_the_first_of_equal_values_wins():
    x = L.Input(4) * L.Weight(1, 4, initial=1.0, name="w")
    assert_array_equal(Network(L.MaxChannel(x, 2)).predict([[3, 3, -1, -1]]), [[3, 0, -1, 0]])
    assert_array_equal(Network(x, L.Min(x)).gradients([[2, 1, 1, 1]])[1]["w"], [[0, 1, 0, 0]])


def test_row_minus_one_of_an_embedding_is_zeros():
    net = Network(L.Embedding(L.Input(2), 3, 19, initial=TABLE), dtype="float64")
    assert_array_equal(net.predict([[-1, 2]])[0], [*np.zeros(19), *TABLE[2]])
    for wrong in (3, -2, 0.5):
        with pytest.raises(ValueError, match=f"from -1 to 2, but row 1 has {wrong}"):
            net.predict([[0, 0], [0, wrong]])


def test_balanced_weights_follow_the_effective_number_of_rows():
    flags = np.arange(100)[:, None] < [10, 50]
    raw = 1 / (1 - 0.99 ** np.array([90, 10]))
    assert_allclose(L.balanced_weights(flags), [2 * raw / raw.sum(), [1, 1]])
    assert_allclose(
        L.balanced_weights(2 * flags[:, 0], 4), 4 * np.array([raw[0], 0, raw[1], 0]) / raw.sum()
    )
