"""An optimizer and mixins, bound to named weights. For sibling packages."""

import functools
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.formula import Expr, as_number, tracing
from pyml_opt._mixins import Mixin
from pyml_opt._optimizer import Descent, Method, Segment, whole_gradient
from pyml_opt._patterns import matching
from pyml_opt._settings import Configured
from pyml_opt._wrappers import Segmented, groups

__all__ = ["DivergenceError", "Method", "Segment", "Treatment", "Update"]


class DivergenceError(InputError):
    """A cost or a weight has stopped being finite."""


@dataclass(frozen=True)
class Treatment:
    """What happens to one weight: the numbers of its optimizer and of its mixins."""

    optimizer: int
    mixins: tuple[int, ...]
    penalised: bool


@dataclass(frozen=True)
class Update(Configured):
    """All that a step does with the gradients.

    Attributes:
        trained: The name and treatment of each weight that changes.
        frozen: The names of the weights that the caller has frozen.
    """

    optimizers: tuple[Any, ...]
    mixins: tuple[Mixin, ...]
    trained: tuple[tuple[str, Treatment], ...]
    frozen: frozenset[str]

    @classmethod
    def of(
        cls,
        optimizer: Method | Segmented | None,
        mixins: Iterable[Mixin],
        penalised: Mapping[str, bool],
        fixed: Collection[str] = (),
    ) -> Self:
        """`penalised` has an entry for each weight with a gradient, and `fixed` names the rest."""
        mixins = tuple(mixins)
        for mixin in mixins:
            if not isinstance(mixin, Mixin):
                raise InputError(f"each of mixins must be such as L2(0.01), got {mixin!r}")
        default = {name for name in penalised if penalised[name]}
        targets = [default if m.on is None else set(matching(m.on, penalised)) for m in mixins]
        methods, trained, frozen = list[Method](), [], set()
        for method, names in groups(optimizer, penalised, fixed):
            if method is None:
                frozen.update(names)
            elif names := [name for name in names if name in penalised]:
                for name in names:
                    own = tuple(i for i, target in enumerate(targets) if name in target)
                    trained.append((name, Treatment(len(methods), own, penalised[name])))
                methods.append(method)
        return cls(tuple(methods), mixins, tuple(trained), frozenset(frozen))

    def __post_init__(self) -> None:
        if len(self.optimizers) > 1 and not self.descends:
            raise InputError(
                "a line search moves all weights at once, so Segmented can only freeze"
            )

    @property
    def descends(self) -> bool:
        """Whether each gradient makes one step, with no search."""
        return all(isinstance(each, Descent) for each in self.optimizers)

    @property
    def wants_all_rows(self) -> bool:
        """Whether a batch should by default be the whole data."""
        return any(each.wants_all_rows for each in self.optimizers)

    def kinds(self) -> list[str]:
        """Return each optimizer's kind, such as "SGD" or "PerWeight(Adam)"."""

        def kind(method: Method) -> str:
            name, core = type(method).__name__, getattr(method, "core", method)
            return name if core is method else f"{name}({kind(core)})"

        return [*map(kind, self.optimizers)]

    def shape(self) -> Self:
        """Return a copy that equals that of any update with other values for its settings."""
        return self.mapped(lambda _: 1.0)

    def table(self, taken: int, count: int) -> NDArray[np.float64]:
        """Return a row of `settings` for each of the `count` steps after `taken` ones."""
        settings = self.settings()
        table = np.empty((count, len(settings)))
        for column, setting in zip(table.T, settings, strict=True):
            column[:] = setting.values(taken, count)
        return table

    def after(self, taken: int) -> Self:
        """Return a copy in which each schedule is replaced by its value after `taken` steps."""
        return self.with_values(self.table(taken, 1)[0].tolist())

    def is_scheduled(self) -> bool:
        return any(callable(each.value) for each in self.settings())

    def is_steady(self) -> bool:
        """Return whether the terms that it adds to the cost are the same in every step."""
        decays = [
            each for o in self.optimizers for each in o.settings() if each.name in ("l1", "l2")
        ]
        terms = [*decays, *(each for mixin in self.mixins for each in mixin.settings())]
        return not any(callable(each.value) for each in terms) and all(
            m.every == 1 for m in self.mixins
        )

    def apply(self, treated: Sequence[tuple[Treatment, Segment]]) -> list[list[Expr]]:
        """Return the formulas for the new weight and slots of each segment."""
        moved: dict[int, list[Expr]] = {}
        for number, optimizer in enumerate(self.optimizers):
            own = [i for i, (how, _) in enumerate(treated) if how.optimizer == number]
            with tracing("an optimizer's rule or a mixin's compute"):
                results = optimizer.step([self._pulled(*treated[i]) for i in own])
                moved |= {i: [*map(as_number, each)] for i, each in zip(own, results, strict=True)}
        return [moved[index] for index in range(len(treated))]

    def slope(self, treatment: Treatment, segment: Segment) -> Any:
        """Return the gradient with mixins and decay, which is zero at a minimum."""
        gradient = whole_gradient(self._pulled(treatment, segment))
        return self.optimizers[treatment.optimizer].core.decayed(segment, gradient)

    def score(self, weights: Mapping[str, NDArray[Any]]) -> float:
        """Return what the mixins add to the cost."""
        terms = ((self.mixins[i], name) for name, how in self.trained for i in how.mixins)
        return sum(mixin.term(weights[name]) for mixin, name in terms)

    def diverged(self, step: int) -> DivergenceError:
        """Return the error for a cost or a weight that is not finite in this step."""
        rates = dict.fromkeys(f"{o.core.learning_rate:g}" for o in self.after(step - 1).optimizers)
        return DivergenceError(
            f"training diverged at step {step:,}, with a learning rate of {' and '.join(rates)}. "
            "Lower the rate, or standardise the data"
        )

    def _pulled(self, treatment: Treatment, segment: Segment) -> Segment:
        pulls = [self.mixins[index].pull(segment) for index in treatment.mixins]
        return replace(segment, pull=functools.reduce(operator.add, pulls)) if pulls else segment
