"""Each rule against PyTorch's, or else against its paper's steps written out plainly."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pyml_opt as O
from pyml_array import InputError
from pyml_opt import SGD, Adam, DiffFunction, minimize, schedules

RNG = np.random.default_rng(0)
START, GRADIENTS = RNG.normal(size=(3, 4)), RNG.normal(size=(25, 3, 4)) * RNG.random((25, 1, 1))
COSTS = RNG.random(25)


def stepped(optimizer, start=START, gradients=GRADIENTS):
    given = DiffFunction(lambda x, step: (COSTS[step[0]], gradients[step[0]]), True)
    return minimize(given, start, optimizer, np.arange(25), batch_size=1, shuffle=False).x


def with_pytorch(torch, peer, options, before_step=None, after_step=None):
    tensor = torch.tensor(START, requires_grad=True)
    theirs = getattr(torch.optim, peer)([tensor], **options)
    before_step, after_step = (each and each(tensor, theirs) for each in (before_step, after_step))
    for gradient in GRADIENTS:
        tensor.grad = torch.tensor(gradient)
        for action in filter(None, (before_step, theirs.step, after_step)):
            action()
    return tensor.detach().numpy()


PEERS = [
    (SGD(0.05), "SGD", {"lr": 0.05}),
    (SGD(0.05, momentum=0.8, l2=0.1), "SGD", {"lr": 0.05, "momentum": 0.8, "weight_decay": 0.1}),
    (SGD(0.05, 0.8, nesterov=True), "SGD", {"lr": 0.05, "momentum": 0.8, "nesterov": True}),
    (SGD(0.05, 0.8, dampening=0.3), "SGD", {"lr": 0.05, "momentum": 0.8, "dampening": 0.3}),
    (Adam(), "Adam", {}),
    (Adam(0.1, 0.0, 0.9, 1e-2), "Adam", {"lr": 0.1, "betas": (0.0, 0.9), "eps": 1e-2}),
    (
        Adam(beta_2=0.5, amsgrad=True, l2=0.1),
        "Adam",
        {"betas": (0.9, 0.5), "amsgrad": True, "weight_decay": 0.1},
    ),
    (
        O.Padam(0.1, 0.9, 0.5, 1e-30, 0.5),
        "Adam",
        {"lr": 0.1, "betas": (0.9, 0.5), "eps": 0, "amsgrad": True},
    ),
    (O.Adamax(), "Adamax", {}),
    (O.Adagrad(), "Adagrad", {}),
    (O.Adadelta(), "Adadelta", {"rho": 0.95}),
    (O.RMSProp(), "RMSprop", {"lr": 0.001}),
    (O.RMSProp(0.01, momentum=0.5), "RMSprop", {"momentum": 0.5}),
    (O.RMSProp(0.01, momentum=0.5, centered=True), "RMSprop", {"momentum": 0.5, "centered": True}),
    (
        O.RProp(backtrack=False, max_step=0.003),
        "Rprop",
        {"lr": 0.0025, "step_sizes": (1e-6, 0.003)},
    ),
    (O.NormalizedBatch(Adam()), "Adam", {}),
    (O.PerWeight(Adam()), "Adam", {}),
]


@pytest.mark.parametrize(("optimizer", "peer", "options"), PEERS)
def test_steps_match_pytorch(torch, optimizer, peer, options):
    assert_allclose(stepped(optimizer), with_pytorch(torch, peer, options), rtol=1e-10)


@pytest.mark.parametrize("how", ["value", "norm"])
def test_clipping_matches_pytorch(torch, how):
    clip = getattr(torch.nn.utils, f"clip_grad_{how}_")
    options = {"lr": 0.1, "weight_decay": 0.1}
    theirs = with_pytorch(torch, "SGD", options, lambda tensor, _: lambda: clip(tensor, 0.9))
    assert_allclose(stepped(SGD(0.1, l2=0.1, **{f"clip_{how}": 0.9})), theirs, atol=1e-5)


def test_max_norm_matches_pytorch(torch):
    def renormalise(tensor, _):
        return lambda: tensor.data.renorm_(2, 1, 1.2)

    theirs = with_pytorch(torch, "SGD", {"lr": 0.1}, after_step=renormalise)
    assert_allclose(stepped(SGD(0.1, max_norm=1.2)), theirs, atol=1e-5)
    assert_allclose(np.linalg.norm(stepped(SGD(0.1, min_norm=7, max_norm=7)), axis=0), 7)


@pytest.mark.parametrize(
    ("schedule", "peer", "options"),
    [
        (schedules.Cosine(0.1, 25, floor=0.1), "CosineAnnealingLR", (25, 0.01)),
        (schedules.Exponential(0.1, 2, factor=0.81), "ExponentialLR", (0.9,)),
        (schedules.Exponential(0.1, 7, stepwise=True), "StepLR", (7, 0.5)),
        (schedules.Throttle(0.1, 10, floor=0.2), "LinearLR", (1, 0.2, 10)),
        (schedules.WarmUp(0.1, 10), "LinearLR", (0.1, 1, 9)),
        (schedules.Inverse(0.1, 4, power=2), "LambdaLR", (lambda t: (1 + t / 4) ** -2,)),
        (schedules.WarmUp(lambda t: 0.1 if t < 3 else 0.01, 1), "MultiStepLR", ([3], 0.1)),
    ],
)
def test_schedules_match_pytorch(torch, schedule, peer, options):
    def scheduler(_, theirs):
        return getattr(torch.optim.lr_scheduler, peer)(theirs, *options).step

    theirs = with_pytorch(torch, "SGD", {"lr": 0.1}, after_step=scheduler)
    assert_allclose(stepped(SGD(schedule)), theirs, rtol=1e-10)


def test_a_throttle_s_slope_bends_it():
    assert schedules.Throttle(1, 10, floor=0.2, slope=2)(5) == pytest.approx(1 - 0.8 * 1.5 / 2)


def test_rules_that_pytorch_lacks_follow_their_papers():
    belief, padam, fading, lasso = (START.copy() for _ in range(4))
    m = s = v = peak = faded = v_999 = 0
    for t, g in enumerate(GRADIENTS, 1):
        m, v = 0.9 * m + 0.1 * g, 0.5 * v + 0.5 * g**2
        s, peak = 0.999 * s + 0.001 * (g - m) ** 2 + 1e-8, np.maximum(peak, v)
        belief -= 0.001 * m / (1 - 0.9**t) / (np.sqrt(s / (1 - 0.999**t)) + 1e-8)
        padam -= 0.01 * np.sqrt(1 - 0.5**t) / (1 - 0.9**t) * m / (peak + 1e-8) ** 0.125
        beta, v_999 = 0.9 * 0.8 ** (t - 1), 0.999 * v_999 + 0.001 * g**2
        faded = beta * faded + (1 - beta) * g
        fading -= 0.001 * faded / (1 - 0.9**t) / (np.sqrt(v_999 / (1 - 0.999**t)) + 1e-8)
        lasso -= 0.1 * (g + 0.3 * np.sign(lasso))
    assert_allclose(stepped(O.AdaBelief()), belief, rtol=1e-10)
    assert_allclose(stepped(O.Padam(beta_2=0.5)), padam, rtol=1e-10)
    assert_allclose(stepped(Adam(beta_1_decay=0.8)), fading, rtol=1e-10)
    assert_allclose(stepped(SGD(0.1, l1=0.3)), lasso, rtol=1e-10)


def test_rprop_backtracks_only_when_the_cost_has_risen():
    expected = START.copy()
    for index in np.ndindex(START.shape):
        size, last, move = 0.0025, 0, 0
        for t, g in enumerate(GRADIENTS[:, *index]):
            if g * last < 0:
                size, last = max(size * 0.5, 1e-6), 0
                expected[index] -= move if COSTS[t] > COSTS[t - 1] else 0
            else:
                size = min(size * 1.2, 0.0075) if g * last > 0 else size
                last, move = g, -np.sign(g) * size
                expected[index] += move
    assert_allclose(stepped(O.RProp()), expected, rtol=1e-10)


def test_large_float32_arrays_step_as_small_ones_do():
    start, gradients = (np.tile(a, 50_001).astype(np.float32) for a in (START, GRADIENTS))
    large = stepped(
        Adam(0.1, max_norm=1), np.asfortranarray(start), gradients[:, :, ::-1][..., ::-1]
    )
    assert large.dtype == np.float32
    assert_allclose(large, np.tile(stepped(Adam(0.1, max_norm=1)), 50_001), atol=1e-4)


class TestMissingValues:
    """Weight j estimates the mean of column j, in which 0 marks a missing value."""

    table = RNG.normal(5, 1, size=(60, 3)) * (RNG.random((60, 3)) < [1, 0.3, 0])
    objective = DiffFunction(
        lambda x, rows: (((x - rows) * (rows != 0)) ** 2).sum(axis=1) / 2,
        lambda x, rows: ((x - rows) * (rows != 0)).mean(axis=0),
        uses=lambda x, rows: (rows != 0).sum(axis=0),
    )

    def test_a_normalized_batch_divides_by_the_uses(self):
        x = minimize(self.objective, [0, 0, 7], O.NormalizedBatch(SGD(1)), self.table, steps=1).x
        assert_allclose(x, [*(column[column != 0].mean() for column in self.table.T[:2]), 7])

    def test_per_weight_batches_equal_training_each_weight_alone(self):
        optimizer, order = Adam(0.1, l2=0.1), {"shuffle": False}
        x = minimize(
            self.objective, [0, 0, 7], O.PerWeight(optimizer, 4), self.table, batch_size=1, **order
        ).x
        for weight, column in zip(x, self.table.T[:2], strict=False):
            present = column[column != 0][:, np.newaxis]
            alone = minimize(
                self.objective,
                [0],
                optimizer,
                present,
                batch_size=4,
                steps=len(present) // 4,
                **order,
            )
            assert weight == pytest.approx(alone.x[0], rel=1e-12)
        assert x[2] == 7


def test_segmented_gives_each_group_its_own_optimizer_or_none():
    names = "a.weights", "a.bias", "b.weights", "c"
    given = DiffFunction(lambda x, step: (0, dict.fromkeys(names, GRADIENTS[step[0]])), True)
    optimizer = O.Segmented(
        {"c": None, "a": O.Segmented({"*.bias": Adam(), "*": None}), "*": SGD(clip_norm=1)}
    )
    x = minimize(
        given, dict.fromkeys(names, START), optimizer, np.arange(25), batch_size=1, shuffle=False
    ).x
    assert_array_equal([x["c"], x["a.weights"]], [START, START])
    assert_array_equal([x["a.bias"], x["b.weights"]], [stepped(Adam()), stepped(SGD(clip_norm=1))])


@dataclass(frozen=True)
class Forgetful(O.Optimizer):
    slots = ("mean",)

    def rule(self, weight, gradient, step, mean):
        return weight - gradient


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: SGD(-1), "learning_rate"),
        (lambda: SGD(None), "learning_rate"),
        (lambda: SGD(momentum=1.5), "momentum"),
        (lambda: SGD(nesterov="yes"), "nesterov"),
        (lambda: SGD(clip_norm=0), "clip_norm"),
        (lambda: SGD(min_norm=2, max_norm=1), "min_norm"),
        (lambda: Adam(np.nan), "learning_rate"),
        (lambda: Adam(beta_2=1), "beta_2"),
        (lambda: Adam(epsilon=0), "epsilon"),
        (lambda: SGD(lambda step: 1 - step / 4), "learning_rate after 5 steps"),
        (lambda: SGD(lambda step: None), "one number"),
        (lambda: O.PerWeight(O.ConjugateGradient()), "such as SGD"),
        (lambda: O.Segmented({"y": SGD()}), "no weight's name fits 'y'"),
        (lambda: O.Segmented({}), "no pattern for 'x'"),
        (lambda: O.Segmented({"*": None}), "all are frozen"),
        (lambda: O.ConjugateGradient(decrease=0.5), "below flatness"),
        (lambda: O.Segmented({"*": SGD(), "x": None}), "leave nothing for 'x'"),
        (lambda: O.RProp(0.1), "max_step"),
        (lambda: type("Rule", (O.Optimizer,), {"slots": "mean"})(), "a tuple of names"),
        (
            lambda: type("Rule", (O.Optimizer,), {"rule": lambda s, w, g, t: np.sign(g)})(),
            "formula",
        ),
        (
            lambda: type("Rule", (O.Optimizer,), {"rule": lambda s, w, g, t: g > 0})(),
            "give a number",
        ),
        (lambda: Adam, "such as Adam"),
        (Forgetful, "must return the weight and its 1 slot"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(InputError, match=message):
        stepped(build())
