"""Series as users hold them: arrays, or pandas objects with dates or stamps."""

from pyml_ts._series.panel import Floats, Form, Panel, as_panel

__all__ = ["Floats", "Form", "Panel", "as_panel"]
