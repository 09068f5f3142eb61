import copy
import re

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pyml_array import InputError
from pyml_array.formula import total
from pyml_bp import Network
from pyml_bp import lumps as L
from pyml_bp.plan import operations
from pyml_opt import SGD


def regression(inputs=1, outputs=1):
    line = L.Input(inputs) @ L.Weight(inputs, outputs, initial=1.0, name="w")
    return Network(line, L.SquaredDifference(line, L.Input(outputs, "y")))


def test_pitfall_9_a_target_is_never_broadcast():
    assert regression().gradients({"x": [[2], [4], [9]], "y": [2, 4, 9]})[0] == 0
    with pytest.raises(InputError, match=r"shape \(3,\), but it must be \(rows, 3\)"):
        regression(outputs=3).gradients({"x": [[2], [4], [9]], "y": [2, 4, 9]})
    with pytest.raises(InputError, match=r"\(3, 1\).*\(2, 1\)"):
        regression().gradients({"x": [[2], [4], [9]], "y": [2, 4]})
    with pytest.raises(InputError, match=r"'x' \(batch, 3\).*'y' \(batch, 1\)"):
        L.SquaredDifference(L.Input(3), L.Input(1, "y"))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: L.Input(3) + L.Input(2, "z"), r"'x' \(batch, 3\) with Input 'z' \(batch, 2\)"),
        (lambda: L.Input(3) @ L.Weight(2, 2), r"\(batch, 3\) by Weight \(2, 2\)"),
        (lambda: L.Input(3) + L.Weight(2, 3), "element by element"),
        (lambda: L.Dense(np.ones((2, 2)), 3), "expected a lump"),
        (lambda: L.Elementwise(lambda x: x > 0, L.Input(1)), "must give a number"),
        (lambda: L.Dropout(L.Input(3), 1), "dropout rate"),
        (lambda: Network(L.Weight(2, 2)), "depends on no Input"),
        (lambda: Network(L.Input(2) + L.Input(2)), "two Input lumps are named 'x'"),
        (lambda: Network(L.Dense(L.Input(10**6), 10**6)), "GiB of memory"),
        (lambda: Network(L.Input(2)).fit([[1, 2]]), "no loss"),
        (lambda: regression().fit([[1]]), "a dict with the inputs 'x', 'y'"),
        (lambda: regression().fit({"x": [1], "Y": [1]}), "Did you mean 'Y'"),
        (lambda: regression().predict([[1e300]]), "row 0 is not finite"),
        (lambda: L.Dense(L.Input(3), 4, peepholes=L.Input(2, "p")), r"'p' \(batch, 2\).* 4"),
        (lambda: L.Dense(L.Input(3), 4, weights=L.Weight(2, 4)), r"\(3, 4\), got Weight \(2, 4\)"),
        (lambda: L.Dense(L.Input(3)), "size must be"),
        (lambda: L.Concat(L.Input(3), L.Weight(1, 2)), r"\(batch, 3\) beside Weight \(1, 2\)"),
        (lambda: L.Input(3)[:, 1:4], r"slice of Input 'x' \(batch, 3\)"),
        (lambda: L.Input(3)[:, 2:2], "none at all"),
        (lambda: L.Input(3)[0], "only by its columns"),
        (lambda: L.Input(3) @ L.Input(3, "z").T, r"'x' \(batch, 3\) by Input 'z'"),
        (lambda: L.Max(L.Input(7), 2), r"\(batch, 7\) can't be cut into groups of 2"),
        (lambda: L.SoftmaxCrossEntropy(L.Input(3), L.Input(2, "y")), r"\(batch, 3\).*\(batch, 2\)"),
        (lambda: L.Loss(L.Input(3), L.Input(3, "w")), r"'x' \(batch, 3\).*'w' \(batch, 3\)"),
        (lambda: L.Elementwise(lambda x: np.exp(x), L.Input(1)), "pyml_array.formula"),
        (lambda: L.Elementwise(lambda x: x if x > 0 else 0, L.Input(1)), "use where"),
        (lambda: L.Elementwise(total, L.Input(2)), "can't use total"),
        (lambda: L.BatchNorm(L.Weight(2, 2)), "no batch"),
        (lambda: Network(L.Embedding(2 * L.Input(1), 5, 2)), "must be an Input"),
        (lambda: Network(L.GaussianRandom(2)), "depends on no Input"),
        (lambda: Network(L.Input(1) * L.Weight(1, 1, initial=1e300)), "as float32"),
        (lambda: regression().fit([1], [1]), "Pass the data as"),
        (lambda: Network({"a": (x := L.Input(1))}, {"a": -x}), "both named 'a'"),
        (
            lambda: Network({"y": -(y := L.Input(1, "y"))}, y).evaluate([1], len),
            "rename that Input",
        ),
        (lambda: Network(L.Max(L.Input(3) ** 0.5)).predict([[4, -1, 1]]), "not finite"),
        (lambda: regression().predict([1], "W"), "Did you mean 'w'"),
        (lambda: regression().predict([1], L.Input(1)), "not a part"),
        (lambda: regression().fit({"x": [1], "y": [1]}, "adam"), "such as Adam"),
        (lambda: regression().fit({"x": [1], "y": [1]}, tolerance=0.1), "only ConjugateGradient"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize("label", [-1, 3, 0.5])
def test_class_numbers_are_checked(label):
    logits = L.Dense(L.Input(1), 3)
    net = Network(logits, L.SoftmaxCrossEntropy(logits, L.Input(1, "y")))
    with pytest.raises(InputError, match="from 0 to 2, but row 1"):
        net.fit({"x": [0, 1], "y": [2, label]})


def test_pitfall_7_divergence_names_step_and_rate_and_is_undone():
    net = regression()
    with pytest.raises(InputError, match=r"diverged at step \d+, with a learning rate of 100"):
        net.fit({"x": [1, 2], "y": [5, 10]}, SGD(100), epochs=100)
    assert net.weights["w"] == 1


@pytest.mark.cpu
def test_lowering_fuses_and_drops_what_nobody_reads(plans_made):
    hidden = L.Dropout(L.Tanh(L.Dense(L.Input(5), 9)))
    loss = L.SoftmaxCrossEntropy(L.Dense(hidden, 3), L.Input(1, "y"))
    plans = plans_made(lambda: Network(loss, loss).fit({"x": np.ones((32, 5)), "y": [0] * 32}))
    kinds = [type(operation) for operation in plans[0].everything]
    # Per layer: forward, weight gradient and bias gradient; and one product back to `hidden`.
    assert kinds.count(operations.Product) == 7
    # Per layer: one pass each way. Then the cost, and the updates of weights and of biases.
    assert kinds.count(operations.Map) == 7


def test_a_copy_computes_with_its_own_weights():
    net = regression()
    assert net.predict([3]) == 3
    twin = copy.deepcopy(net)
    twin.weights["w"][:] = 2
    assert (net.predict([3]), twin.predict([3])) == (3, 6)


def test_a_network_that_arrives_read_only_still_trains(tmp_path):
    joblib.dump(regression(), tmp_path / "net")
    net = joblib.load(tmp_path / "net", mmap_mode="r")  # as joblib's workers get a large one
    assert net.fit({"x": [1], "y": [2]}, SGD(0.25)).weights["w"] == 1.5


def test_printing_shows_lumps_shapes_and_weight_counts():
    hidden = L.Dense(L.Input(10, "digit"), 500, name="hidden")
    both = L.Concat(L.ReLU(L.BatchNorm(hidden)), hidden(L.Input(10, "other")))
    lines = str(Network(both)).splitlines()
    assert [re.split(r"  +", line) for line in lines] == [
        ["lump", "kind", "shape", "from", "weights"],
        ["digit", "Input", "(batch, 10)"],
        ["hidden", "Dense", "(batch, 500)", "digit", "5,500"],
        ["#2", "BatchNorm", "(batch, 500)", "hidden", "1,000"],
        ["#3", "ReLU", "(batch, 500)", "#2"],
        ["other", "Input", "(batch, 10)"],
        ["#5", "Dense", "(batch, 500)", "other", "shared"],
        ["output", "Concat", "(batch, 1000)", "#3, #5"],
        ["6,500 weights, and 1,001 untrained"],
    ]
    assert len({line.index("(batch") for line in lines[1:-1]}) == 1


def test_weights_are_named_after_their_lumps():
    x = L.Input(2)
    first = L.Dense([x, x], peepholes=x, name="h")
    output = L.Dense(L.Dense(first, 2), 2, name="h", bias=False) * L.Weight(1, 2)
    expected = (
        "h.bias h.weights h.weights2 h.peephole dense1.weights dense1.bias h_2.weights weight1"
    )
    assert set(Network(output).weights) == set(expected.split())


def test_several_outputs_and_losses():
    x, data = L.Input(2), {"x": [[1, 2], [3, 4]], "y": [1, 0]}
    weight = L.Weight(1, 2, initial=[2, -1], name="w")
    scaled = L.Linear(x * weight, name="scaled")
    losses = [L.Loss(scaled, L.Input(1, "y")), L.Sum(x * x), 0.5 * abs(weight)]
    net = Network({"a": L.Sum(scaled), "b": -x}, losses)
    predicted = net.predict(data["x"])
    assert (predicted["a"].tolist(), predicted["b"].tolist()) == ([[0], [2]], [[-1, -2], [-3, -4]])
    assert_array_equal(net.predict(data, "scaled"), [[2, -2], [6, -4]])
    cost, gradients = net.gradients(data)
    assert cost == net.evaluate(data) == 0 + 15 + 1.5
    assert_array_equal(gradients["w"], [[0.5 + 0.5, 1 - 0.5]])


def test_a_list_that_grows_later_leaves_a_lump_as_it_was():
    features = [L.Input(2)]
    for _ in range(3):
        features.append(L.Tanh(L.Dense(features, 2)))
    net = Network(features[-1])
    assert_array_equal(copy.deepcopy(net).predict([[1, 2]]), net.predict([[1, 2]]))


@pytest.mark.parametrize("rows", [1, 191, 193, 5000])
def test_any_number_of_rows_predicts_alike(rows):
    net = Network(L.Max(L.BatchNorm(L.Dense(L.Input(3), 8)), 2), random_state=0)
    x = np.random.default_rng(0).normal(size=(5000, 3))
    assert_array_equal(net.predict(x[-rows:]), net.predict(x)[-rows:])


def test_pitfall_19_a_frame_s_columns_are_matched_by_name():
    frame = pd.DataFrame({"area": [1.0, 2.0], "rooms": [5.0, 3.0]})
    net = regression(inputs=2).fit({"x": frame, "y": [1, 2]}, SGD(0.01))
    assert_array_equal(net.predict(frame[["rooms", "area"]].assign(note="a")), net.predict(frame))
    with pytest.raises(InputError, match="'area' is missing"):
        net.predict(frame[["rooms"]])


def test_any_lump_reads_a_sparse_input():
    x = np.array([[0, 2, 0], [1, 0, 3.0]])
    lump = L.Input(3)
    net = Network(L.Tanh(lump) + L.Dense(lump, 3))
    assert_allclose(net.predict(sparse.csr_array(x)), net.predict(x), rtol=1e-6)


@pytest.mark.parametrize(
    ("activation", "variance"),
    [
        *((kind, 2 / 300) for kind in (L.ReLU, L.LeakyReLU, L.GELU, L.Softplus, L.BentIdentity)),
        *((kind, 1 / 300) for kind in (L.ELU, L.SELU)),
        *((kind, 2 / 500) for kind in (L.Tanh, L.Sigmoid, L.Sine, L.RadBas, L.Softmax, L.Linear)),
        (lambda x: L.ReLU(L.Dropout(L.BatchNorm(x))), 2 / 300),
        (lambda x: L.ReLU(L.Dense(x, 5)), 2 / 500),
    ],
)
def test_weights_start_with_a_variance_that_suits_their_activation(activation, variance):
    layer = L.Dense([L.Input(200), L.Input(100, "z")], 200, name="h")
    weights = Network(activation(layer), random_state=0).weights
    assert weights["h.weights2"].var() == pytest.approx(variance, rel=0.05)
    assert not weights["h.bias"].any()


@pytest.mark.parametrize("kind", [L.BinaryCrossEntropy, L.SoftmaxCrossEntropy])
@pytest.mark.parametrize("table", [np.array, sparse.csr_array])
def test_probabilities_are_checked(kind, table):
    loss = kind(L.Dense(L.Input(1), 2), L.Input(2, "y"))
    with pytest.raises(InputError, match=r"numbers from 0 to .*, but row 1 has -1"):
        Network(loss, loss).fit({"x": [0, 1], "y": table([[0, 1], [-1, 1]])})


def test_a_sparse_column_can_be_repeated():
    net = Network(L.Sum(L.Elementwise(lambda a, b: a, L.Input(1), L.Constant([0, 0, 0]))))
    assert net.predict(sparse.csr_array([[2]])) == 6


@pytest.mark.cpu
def test_a_residual_chain_lowers_to_few_kinds_of_short_formulas(plans_made):
    lump = L.Input(8)
    for _ in range(60):
        lump = lump + L.Dropout(L.ReLU(L.Dense(lump, 8, initial=0.0)))
    (plan,) = plans_made(lambda: Network(lump, lump).fit(np.ones((1, 8))))
    maps = [each for each in plan.operations if isinstance(each, operations.Map)]
    assert max(len(each.reads) for each in maps) < 30
    assert len({each.formulas for each in maps}) < 20
