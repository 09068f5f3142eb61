"""Clustering, decomposition and nearest neighbours."""

from pyml_cluster._centres.kmeans import KMeans
from pyml_cluster._distances.metrics import register_distance
from pyml_cluster._neighbors.base import NearestNeighbors
from pyml_cluster._neighbors.estimators import KNeighborsClassifier, KNeighborsRegressor
from pyml_cluster._nmf.estimator import NMF
from pyml_cluster._nmf.sparseness import sparseness
from pyml_cluster._pca.estimator import PCA

__all__ = [
    "NMF",
    "PCA",
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "NearestNeighbors",
    "register_distance",
    "sparseness",
]
