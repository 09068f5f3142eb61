"""`pyml describe`."""

from typing import Any

import numpy as np

from pyml_array.errors import counted
from pyml_array.schema import Column, read_columns
from pyml_data import table_report
from pyml_easy._free_text import is_free_text
from pyml_easy._roles import useless_columns
from pyml_easy.cli._files import read
from pyml_easy.cli._options import AsJson, Categorical, Reading, TableFile, listed_names
from pyml_easy.cli._terminal import aligned, show, show_json

_LABELS_SHOWN = 3
_LONGEST_LABEL = 24


def describe(
    file: TableFile, reading: Reading, categorical: Categorical = None, as_json: AsJson = False
) -> None:
    """Show each column's type, gaps and values."""
    frame = read(file, reading, text=listed_names(categorical))
    report, columns = table_report(frame), read_columns(frame)
    facts = [_facts(column, report.formats[column.name]["type"]) for column in columns]
    texts = [column.name for column in columns if is_free_text(column)]
    notes = report.notes + [
        f"{name!r} is {reason}, so fit would leave it out."
        for name, reason in useless_columns(columns, texts).items()
    ]
    notes += [f"{name!r} is free text, so fit would take it as a bag of words." for name in texts]
    if as_json:
        show_json({"rows": report.rows, "columns": facts, "notes": notes})
        return
    show(f"Read {counted(report.rows, 'row')} from {file}.\n")
    show(aligned([("column", "type", "missing", "distinct", "values"), *map(_line, facts)]))
    if notes:
        show("\n".join(["", *notes]))


def _facts(column: Column, type_name: str) -> dict[str, Any]:
    values, counts = column.distinct()
    facts: dict[str, Any] = {
        "name": column.name,
        "type": type_name,
        "missing": int(np.sum(~column.present)),
        "distinct": len(values),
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


def _line(facts: dict[str, Any]) -> tuple[str, ...]:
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
