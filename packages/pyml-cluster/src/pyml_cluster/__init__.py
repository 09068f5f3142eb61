"""Clustering, decomposition and nearest neighbours."""

from pyml_cluster._centres.kmeans import KMeans

__all__ = [
    "KMeans",
]
