"""Clustering, decomposition and nearest neighbours."""

__all__: list[str] = []
