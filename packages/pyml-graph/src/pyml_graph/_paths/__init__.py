"""Shortest paths, and the centralities that are made of them."""
