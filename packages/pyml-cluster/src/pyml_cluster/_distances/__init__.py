"""Distances between rows: which metric is meant, and the tiles that compute it."""
