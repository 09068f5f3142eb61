"""Transforms and descriptions of series."""
