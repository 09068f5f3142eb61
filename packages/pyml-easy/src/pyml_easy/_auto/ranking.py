"""The record of what automatic choice tried."""

from dataclasses import dataclass

from pyml_array import register
from pyml_array.errors import counted
from pyml_array.schema import Record, require


@register("easy.RankingEntry")
@dataclass(frozen=True)
class Entry(Record):
    """A kind of model, or "blend". `weight` is its share in the final model."""

    name: str
    settings: str
    score: float
    weight: float

    def __post_init__(self) -> None:
        is_valid = isinstance(self.name, str) and isinstance(self.settings, str)
        require(is_valid and isinstance(self.score, float) and 0 <= self.weight <= 1, "the ranking")


@register("easy.Ranking")
@dataclass(frozen=True)
class Ranking(Record):
    """The candidates of `model="auto"`, best first. `print` shows it as a table.

    Its scores chose the model, so they flatter it a little. The model's `evaluation` does not.

    Attributes:
        rows: How many of the training rows the scores are from. Each was left out in its turn.
        stopped: "clock" or "interrupt", if the time budget or Ctrl-C cut the work short.
    """

    metric: str
    rows: int
    entries: tuple[Entry, ...]
    stopped: str | None = None

    def __post_init__(self) -> None:
        is_valid = len(self.entries) > 0 and all(isinstance(each, Entry) for each in self.entries)
        require(is_valid and self.stopped in (None, "clock", "interrupt"), "the ranking")

    def __str__(self) -> str:
        lines = [
            f"Ranked on {counted(self.rows, 'validation row')}:",
            f"{'model':10}{self.metric:>18}{'weight':>8}  settings",
        ]
        for entry in self.entries:
            score = f"{entry.score:,.0f}" if 999.5 <= entry.score < 1e9 else f"{entry.score:#.4g}"
            weight = f"{entry.weight:.0%}" if entry.weight else ""
            lines.append(f"{entry.name:10}{score:>18}{weight:>8}  {entry.settings}".rstrip())
        return "\n".join(lines)
