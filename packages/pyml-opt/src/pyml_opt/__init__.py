"""Gradient-based optimization: rules, mixins, objectives, and the loop with its monitors."""

from pyml_opt import counters, schedules
from pyml_opt._conjugate import ConjugateGradient
from pyml_opt._hooks import Hook, Monitor
from pyml_opt._minimize import minimize
from pyml_opt._mixins import L1, L2, CosineSim, Mixin, Perplexity, Top
from pyml_opt._objective import DiffFunction, check_gradient
from pyml_opt._optimizer import Optimizer
from pyml_opt._rules import (
    SGD,
    AdaBelief,
    Adadelta,
    Adagrad,
    Adam,
    Adamax,
    Padam,
    RMSProp,
    RProp,
)
from pyml_opt._run import Run
from pyml_opt._wrappers import NormalizedBatch, PerWeight, Segmented

__all__ = [
    "L1",
    "L2",
    "SGD",
    "AdaBelief",
    "Adadelta",
    "Adagrad",
    "Adam",
    "Adamax",
    "ConjugateGradient",
    "CosineSim",
    "DiffFunction",
    "Hook",
    "Mixin",
    "Monitor",
    "NormalizedBatch",
    "Optimizer",
    "Padam",
    "PerWeight",
    "Perplexity",
    "RMSProp",
    "RProp",
    "Run",
    "Segmented",
    "Top",
    "check_gradient",
    "counters",
    "minimize",
    "schedules",
]
