"""Read tables as people and spreadsheets save them."""

from pyml_data._reading.read import read_table
from pyml_data._reading.report import TableReport, TableWarning, table_report

__all__ = ["TableReport", "TableWarning", "read_table", "table_report"]
