"""Indices of how good a clustering is."""
