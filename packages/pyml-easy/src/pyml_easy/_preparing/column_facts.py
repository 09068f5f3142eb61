"""What a column holds, in brief."""

from typing import Any

import numpy as np

from pyml_array.schema import Column

HEADER = "column", "type", "missing", "distinct", "values"
_LABELS_SHOWN = 3
_LONGEST_LABEL = 24


def facts_of(column: Column, type_name: str) -> dict[str, Any]:
    values, counts = column.distinct()
    facts: dict[str, Any] = {
        "name": column.name,
        "type": type_name,
        "missing": int(np.sum(~column.present)),
        "distinct": len(column.exact.distinct()[0] if column.exact else values),
    }
    if not len(values):
        return facts
    if column.kind == "category":
        top = np.argsort(-counts, kind="stable")[:_LABELS_SHOWN]
        commonest = {str(column.labels[int(values[index])]): int(counts[index]) for index in top}
        return facts | {"commonest": commonest}
    spread = np.quantile(column.values[column.present], [0, 0.5, 1])
    shown: list[Any] = spread.tolist()
    if column.kind == "date":
        unit = "s" if np.any(values % 86_400) else "D"
        shown = spread.astype("datetime64[s]").astype(f"datetime64[{unit}]").astype(str).tolist()
    return facts | dict(zip(("min", "median", "max"), shown, strict=True))


def as_cells(facts: dict[str, Any]) -> tuple[str, ...]:
    if "min" in facts:
        low, middle, high = (
            value if isinstance(value, str) else f"{value:.12g}"
            for value in (facts["min"], facts["median"], facts["max"])
        )
        values = f"{low} to {high}, median {middle}"
    else:
        labels = [
            f"{_cut(label)} ({count:,})" for label, count in facts.get("commonest", {}).items()
        ]
        values = ", ".join(labels + ["..."] * (facts["distinct"] > len(labels)))
    return facts["name"], facts["type"], f"{facts['missing']:,}", f"{facts['distinct']:,}", values


def _cut(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 3]}..."
