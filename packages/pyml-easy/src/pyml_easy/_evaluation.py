"""How well a model did."""

from dataclasses import dataclass

from pyml_array import register
from pyml_array.schema import Record, require


@register("easy.Evaluation")
@dataclass(frozen=True)
class Evaluation(Record):
    """A model's figures on some rows, beside those of always giving the same answer.

    Attributes:
        task: "classification" or "regression".
        rows: How many rows were measured.
        metrics: `accuracy`, `balanced_accuracy` and `cross_entropy`, or `mae`, `rmse` and `r2`.
        baseline: The same metrics for the best constant answer.
        notes: What to bear in mind when reading the figures.
    """

    task: str
    rows: int
    metrics: dict[str, float]
    baseline: dict[str, float]
    notes: tuple[str, ...]

    def __post_init__(self) -> None:
        require(self.metrics.keys() <= self.baseline.keys(), "the evaluation")

    def __str__(self) -> str:
        lines = [f"{'':17}{'model':>13}{'baseline':>13}"]
        for name, value in self.metrics.items():
            spell = _in_target_units if name in ("mae", "rmse") else "{:z.4f}".format
            lines.append(f"{name:17}{spell(value):>13}{spell(self.baseline[name]):>13}")
        return "\n".join([*lines, "", *self.notes])


def _in_target_units(value: float) -> str:
    """Show about four digits.

    >>> [_in_target_units(value) for value in (2436.27, 0.95, 3e-9)]
    ['2,436', '0.9500', '3.000e-09']
    """
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:#.4g}"
