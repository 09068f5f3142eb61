"""`pyml describe`."""

from pyml_array.errors import counted
from pyml_array.schema import read_columns
from pyml_data import table_report
from pyml_easy._preparing.column_facts import HEADER, as_cells, facts_of
from pyml_easy._preparing.free_text import is_free_text
from pyml_easy._preparing.roles import useless_columns
from pyml_easy.cli._files import read
from pyml_easy.cli._options import AsJson, Categorical, Reading, TableFile, listed_names
from pyml_easy.cli._terminal import aligned, show, show_json


def describe(
    file: TableFile, reading: Reading, categorical: Categorical = None, as_json: AsJson = False
) -> None:
    """Show each column's type, gaps and values."""
    frame = read(file, reading, text=listed_names(categorical))
    report, columns = table_report(frame), read_columns(frame)
    facts = [facts_of(column, report.formats[column.name]["type"]) for column in columns]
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
    show(aligned([HEADER, *map(as_cells, facts)]))
    if notes:
        show("\n".join(["", *notes]))
