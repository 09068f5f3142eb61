"""For sibling packages: series as users hold them, and the times that follow theirs."""

from pyml_ts._series.panel import Form, as_panel, is_labelled
from pyml_ts._series.streams import next_rows

__all__ = ["Form", "as_panel", "is_labelled", "next_rows"]
