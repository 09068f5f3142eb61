"""The parameters of training, and their checks."""

import math
import sys
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import DTypeLike

from pyml_array import InputError
from pyml_array.formula import Value
from pyml_array.parameters import choice, flag, float_type, real, whole
from pyml_bp._placement import require_placement
from pyml_bp.estimators.model import Graph
from pyml_opt import SGD, Adam, Mixin, Optimizer
from pyml_opt.updates import Segment, Update

SEARCHES = "lbfgs", "cg"  # the solvers that take all rows at once
_ADAM_SETTINGS = "beta_1", "beta_2", "epsilon"


@dataclass(frozen=True)
class _BatchPenalty(Mixin):
    """Adds `strength / 2` times the squared weights to each batch's summed cost."""

    elementwise = True

    def pull(self, segment: Segment) -> Value:
        return self.strength / segment.rows * segment.weight


@dataclass(repr=False, eq=False)
class Settings:
    """The manual's page on the MLP estimators explains each entry."""

    _auto_batch: ClassVar[int] = 200
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 1e-4
    batch_size: int | Literal["auto"] = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 1e-3
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: int | np.random.Generator | np.random.RandomState | None = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int | float = 10
    max_fun: int = 15000
    scoring: Literal["score", "loss"] = "score"
    dropout: float = 0.0
    standardize: bool | Literal["inputs", "targets"] = True
    dtype: DTypeLike = "float32"
    device: str = "auto"
    precision: str = "exact"

    def _check_settings(self) -> None:
        require_placement(self.device, self.precision)
        self._batch_rows()
        self._optimizer(self.learning_rate_init)
        choice(self.solver, "solver", ("adam", "sgd", *SEARCHES))
        choice(
            self.learning_rate, "learning_rate", ("constant", "invscaling", "adaptive", "cosine")
        )
        choice(self.scoring, "scoring", ("score", "loss"))
        choice(self.standardize, "standardize", (True, False, "inputs", "targets"))
        for name in ("alpha", "power_t", "tol"):
            real(getattr(self, name), name, 0)
        for name in ("shuffle", "warm_start", "early_stopping"):
            flag(getattr(self, name), name)
        real(self.validation_fraction, "validation_fraction", 0, 1)
        real(self.dropout, "dropout", 0, 1)
        if self.dropout and self.solver in SEARCHES:
            raise InputError(f"solver={self.solver!r} needs a steady cost, so it takes no dropout")
        whole(self.max_iter, "max_iter", 1)
        whole(self.max_fun, "max_fun", 1)
        if self.n_iter_no_change != math.inf:
            whole(self.n_iter_no_change, "n_iter_no_change", 1)
        precision = np.finfo(float_type(self.dtype))
        if self.solver == "adam":  # beyond these, rounding would make the rule divide by zero
            real(self.epsilon, "epsilon", math.sqrt(precision.tiny))
            for name in ("beta_1", "beta_2"):
                real(1 - getattr(self, name), f"1 - {name}", float(precision.eps))

    def _batch_rows(self) -> int:
        is_auto = isinstance(self.batch_size, str) and self.batch_size == "auto"
        rows = self._auto_batch if is_auto else whole(self.batch_size, "batch_size", 1)
        return sys.maxsize if self.solver in SEARCHES else rows

    def _optimizer(self, rate: float) -> Optimizer:
        real(self.learning_rate_init, "learning_rate_init", 0, ends="()")
        if self.solver == "adam":
            beta_1, beta_2, epsilon = (
                real(getattr(self, name), name, 0) for name in _ADAM_SETTINGS
            )
            return Adam(rate, beta_1, beta_2, epsilon)
        momentum = real(self.momentum, "momentum", 0)
        return SGD(rate, momentum, flag(self.nesterovs_momentum, "nesterovs_momentum"))

    def _update(self, graph: Graph, rate: float, mean_weight: float = 1.0) -> Update:
        penalty = _BatchPenalty(min(self.alpha / mean_weight, sys.float_info.max))
        return Update.of(self._optimizer(rate), [penalty], graph.penalised)
