"""Gradient-based optimizers."""

from pyml_opt._optimizer import Optimizer, OptimizerState
from pyml_opt._rules import SGD, Adam

__all__ = ["SGD", "Adam", "Optimizer", "OptimizerState"]
