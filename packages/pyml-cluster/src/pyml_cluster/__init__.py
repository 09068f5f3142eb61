"""Clustering, decomposition and nearest neighbours."""

from pyml_cluster._centres.kmeans import KMeans
from pyml_cluster._distances.metrics import register_distance
from pyml_cluster._hierarchy.cophenetic import cophenetic_correlation, cophenetic_distances
from pyml_cluster._hierarchy.cutting import cut_tree
from pyml_cluster._hierarchy.estimator import AgglomerativeClustering
from pyml_cluster._hierarchy.linkage import linkage
from pyml_cluster._hierarchy.plot import plot_dendrogram
from pyml_cluster._maps.plot import plot_map
from pyml_cluster._maps.sammon import sammon_map
from pyml_cluster._maps.som import SelfOrganizingMap
from pyml_cluster._mixture.estimator import DirichletProcessMixture
from pyml_cluster._neighbors.base import NearestNeighbors
from pyml_cluster._neighbors.estimators import KNeighborsClassifier, KNeighborsRegressor
from pyml_cluster._optics.estimator import OPTICS
from pyml_cluster._optics.plot import plot_reachability
from pyml_cluster._validity.comparison import compare_cluster_counts
from pyml_cluster._validity.indices import (
    ball_hall_score,
    calinski_harabasz_score,
    davies_bouldin_score,
    dunn_score,
    hartigan_score,
)
from pyml_cluster._validity.plot import plot_silhouette
from pyml_cluster._validity.silhouette import silhouette_samples, silhouette_score

__all__ = [
    "OPTICS",
    "AgglomerativeClustering",
    "DirichletProcessMixture",
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "NearestNeighbors",
    "SelfOrganizingMap",
    "ball_hall_score",
    "calinski_harabasz_score",
    "compare_cluster_counts",
    "cophenetic_correlation",
    "cophenetic_distances",
    "cut_tree",
    "davies_bouldin_score",
    "dunn_score",
    "hartigan_score",
    "linkage",
    "plot_dendrogram",
    "plot_map",
    "plot_reachability",
    "plot_silhouette",
    "register_distance",
    "sammon_map",
    "silhouette_samples",
    "silhouette_score",
]
