"""Association rules as users get them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray

from pyml_array.errors import counted
from pyml_array.parameters import choice
from pyml_trees._itemsets.baskets import Ints
from pyml_trees._itemsets.splitting import measures
from pyml_trees._itemsets.trie import Itemset, Trie, no_collection

_MEASURES = ("support", "confidence", "lift", "conviction")
_BATCH = 2**14  # rules that become Python objects in one go
_SHOWN = 20


class Rule(NamedTuple):
    """Baskets that hold the items of `antecedent` tend to hold those of `consequent`.

    Attributes:
        support: The fraction of baskets that hold both sides.
        confidence: The fraction of the antecedent's baskets that hold the consequent.
        lift: The confidence, divided by the consequent's own support.
        conviction: (1 - the consequent's support) / (1 - confidence); infinite at confidence 1.
    """

    antecedent: Itemset
    consequent: Itemset
    support: float
    confidence: float
    lift: float
    conviction: float

    def __str__(self) -> str:
        figures = ", ".join(f"{name} {getattr(self, name):.4g}" for name in _MEASURES)
        return f"{_wording(self)} ({figures})"


class Rules(Sequence[Rule]):
    """The sequence of `Rule`s that `association_rules` returns. It prints as a table.

    A rule is kept as three numbers, and becomes a Python object only when it is asked for.
    """

    def __init__(self, trie: Trie, rows: Ints) -> None:
        self._trie, self._rows = trie, rows

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, index: int) -> Rule: ...
    @overload
    def __getitem__(self, index: slice) -> "Rules": ...
    def __getitem__(self, index: int | slice) -> "Rule | Rules":
        if isinstance(index, slice):
            return Rules(self._trie, self._rows[index])
        (rule,) = Rules(self._trie, self._rows[None, operator.index(index)])
        return rule

    def __iter__(self) -> Iterator[Rule]:
        for first in range(0, len(self), _BATCH):
            columns = self[first : first + _BATCH]._columns(frozenset).values()
            yield from map(Rule, *(column.tolist() for column in columns))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Rules | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        lines = [counted(len(self), "rule")]
        if self:
            lines.append("  ".join(f"{name:>10}" for name in _MEASURES) + "  rule")
        for rule in self[:_SHOWN]:
            figures = "  ".join(f"{getattr(rule, name):10.4g}" for name in _MEASURES)
            lines.append(f"{figures}  {_wording(rule)}")
        if len(self) > _SHOWN:
            lines.append(f"and {len(self) - _SHOWN:,} more")
        return "\n".join(lines)

    def sorted_by(self, measure: Literal["support", "confidence", "lift", "conviction"]) -> "Rules":
        """Return the rules from the highest `measure` to the lowest. Ties keep their order."""
        values = self._measures()[choice(measure, "measure", _MEASURES)]
        return Rules(self._trie, self._rows[np.argsort(-values, kind="stable")])

    def to_frame(self, library: Literal["pandas", "polars"] = "pandas") -> Any:
        """Return a data frame with a column for each field of `Rule`.

        The two sides are frozensets in pandas, and lists in polars: of text, if types are mixed.
        """
        import narwhals as nw

        if choice(library, "library", ("pandas", "polars")) == "pandas":
            return nw.from_dict(self._columns(frozenset), backend="pandas").to_native()
        is_mixed = len(set(map(type, self._trie.names))) > 1
        columns: dict[str, Any] = self._columns(
            lambda side: [*map(str, side)] if is_mixed else [*side]
        )
        for side in Rule._fields[:2]:
            columns[side] = columns[side].tolist()
        return nw.from_dict(columns, backend="polars").to_native()

    def _measures(self) -> dict[str, NDArray[np.float64]]:
        baskets = float(self._trie.counts[0])
        counts = self._trie.counts[self._rows.T].astype(np.float64)
        with np.errstate(divide="ignore"):
            values = counts[0] / baskets, *measures(baskets, *counts)
        return dict(zip(_MEASURES, values, strict=True))

    def _columns(self, container: Callable[[Any], Any]) -> dict[str, NDArray[Any]]:
        sets, positions = np.unique(self._rows[:, 1:].T, return_inverse=True)
        members = self._trie.members(sets.astype(np.int64))
        with no_collection():
            objects = np.fromiter(map(container, members), object, len(sets))
        antecedents, consequents = objects[positions.reshape(2, len(self))]
        return {"antecedent": antecedents, "consequent": consequents, **self._measures()}


def _wording(rule: Rule) -> str:
    return " -> ".join(", ".join(sorted(map(str, side))) for side in rule[:2])
