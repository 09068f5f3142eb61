"""Graphs and centralities."""

__all__: list[str] = []
