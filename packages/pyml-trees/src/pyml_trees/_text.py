"""A tree in words."""

import datetime as dt
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyml_array.errors import InputError, counted
from pyml_array.parameters import whole
from pyml_trees._cart_model import CartModel

_LABELS_SHOWN = 12


def export_text(
    decision_tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Any = None,
    max_depth: int | None = None,
) -> str:
    """Return a fitted tree's rules as `if`, `elif` and `else`, down to `max_depth` splits.

    Only the smaller side of a split is indented, so even a very deep tree stays narrow.
    """
    words = Wording(decision_tree, feature_names, class_names, max_depth)
    tree, lines = words.tree, []
    if words.ends_at(0):
        return words.outcome(0)
    sizes = words.leaf_counts()
    waiting = [(0, "", "if")]
    while waiting:
        node, indent, keyword = waiting.pop()
        if words.ends_at(node):
            lines.append(f"{indent}else: {words.outcome(node)}")
            continue
        left, right = int(tree.children_left[node]), int(tree.children_right[node])
        lists_right = math.isnan(tree.threshold[node]) and tree.missing_go_to_left[node]
        nested, rest = (left, right) if sizes[left] + lists_right <= sizes[right] else (right, left)
        line = f"{indent}{keyword} {words.condition(node, nested == left)}:"
        waiting.append((rest, indent, "elif"))
        if words.ends_at(nested):
            lines.append(f"{line} {words.outcome(nested)}")
        else:
            lines.append(line)
            waiting.append((nested, indent + "    ", "if"))
    return "\n".join(lines)


class Wording:
    """The tests and the outcomes of a tree's nodes, with the columns' own names and labels."""

    def __init__(
        self, model: Any, names: Sequence[str] | None, classes: Any, max_depth: int | None
    ) -> None:
        if not (isinstance(model, CartModel) and hasattr(type(model), "tree_")):
            raise InputError(
                f"expected a decision tree, got a {type(model).__name__}. A forest's trees are in "
                "its estimators_"
            )
        fitted: Any = model
        self.tree, self._model, columns = fitted.tree_, fitted, model.n_features_in_
        self._depth = math.inf if max_depth is None else whole(max_depth, "max_depth", 0)
        self._ends: list[bool] = (self.tree.is_leaf | (self.tree.depths >= self._depth)).tolist()
        if names is None:
            names = getattr(model, "feature_names_in_", [f"x{index}" for index in range(columns)])
        self._names = [_on_one_line(name) for name in names]
        if len(self._names) != columns:
            raise InputError(f"feature_names must hold {columns} names, got {len(self._names)}")
        self._classes = getattr(model, "classes_", None) if classes is None else list(classes)
        if classes is not None and len(classes) != len(getattr(model, "classes_", ())):
            raise InputError("class_names must hold a name for each of the tree's classes_")
        self._codings: Any = list(model.schema_.codings.values()) if model.schema_ else None

    def ends_at(self, node: int) -> bool:
        return self._ends[node]

    def leaf_counts(self) -> list[int]:
        """Return how many ends are shown below each node."""
        counts = [1] * self.tree.node_count
        for node in np.flatnonzero(~self.tree.is_leaf & (self.tree.depths < self._depth))[::-1]:
            left = self.tree.children_left[node]
            counts[node] = counts[left] + counts[left + 1]
        return counts

    def condition(self, node: int, goes_left: bool) -> str:
        """Return what holds for the rows that take one side of a split."""
        column, threshold = self.tree.feature[node], self.tree.threshold[node]
        name, coding = self._names[column], self._codings and self._codings[column]
        takes_gaps = self.tree.missing_go_to_left[node] == goes_left
        if math.isinf(threshold):
            return f"{name} is {'missing' if takes_gaps else 'not missing'}"
        if math.isnan(threshold):
            labels = [coding.labels[code] for code in self.tree.categories(node)]
            shown = ", ".join(sorted(map(_on_one_line, labels))[:_LABELS_SHOWN])
            if len(labels) == 1:
                return f"{name} {'is not' if takes_gaps else 'is'} {shown}"
            more = f" and {len(labels) - _LABELS_SHOWN:,} more" * (len(labels) > _LABELS_SHOWN)
            return f"{name} {'not in' if takes_gaps else 'in'} ({shown}{more})"
        bound = (
            _date(threshold)
            if coding and coding.kind == "date"
            else _threshold(threshold, self._model.smallest_steps_[column])
        )
        gaps = " or missing" if takes_gaps and self._model.has_gaps_[column] else ""
        return f"{name} {'<=' if goes_left else '>'} {bound}{gaps}"

    def outcome(self, node: int) -> str:
        """Return what a node predicts, and from how many rows."""
        values = self.tree.value[node, 0].tolist()
        rows = counted(self.tree.n_node_samples.item(node), "row")
        rows += ", split further" * (self.tree.children_left.item(node) >= 0)
        if self._classes is None:
            return f"{', '.join(map(_number, values))} ({rows})"
        most = max(values)
        share = "" if most == 1 else f"{min(most, 0.999):.1%} of "
        return f"{_on_one_line(self._classes[values.index(most)])} ({share}{rows})"


def _number(value: float) -> str:
    """Seven digits hide float32's noise; a large number keeps three decimals."""
    return f"{value:.{min(max(7, len(f'{abs(value):.0f}') + 3), 17)}g}"


def _threshold(value: float, step: float) -> str:
    """Keep as many decimals as it takes to stay between two values that are `step` apart."""
    decimals = math.ceil(math.log10(4) - math.log10(min(step, 1e308)))
    rounded = round(float(value), max(decimals, 0))
    return repr(rounded + 0.0).removesuffix(".0")


def _date(seconds: float) -> str:
    moment = dt.datetime(1970, 1, 1) + dt.timedelta(seconds=seconds)
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def _on_one_line(label: object) -> str:
    text = str(label)
    return text if text.replace("\u3000", " ").isprintable() else repr(text)
