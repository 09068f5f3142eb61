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
from pyml_cluster._nmf.corpus import Corpus
from pyml_cluster._nmf.estimator import NMF
from pyml_cluster._nmf.search import nmf_search
from pyml_cluster._nmf.sparseness import sparseness
from pyml_cluster._nmf.stability import rho_k
from pyml_cluster._optics.estimator import OPTICS
from pyml_cluster._optics.plot import plot_reachability
from pyml_cluster._pca.classifiers import EigenfaceClassifier, SubspaceClassifier
from pyml_cluster._pca.estimator import PCA
from pyml_cluster._pca.plot import plot_scree
from pyml_cluster._spectral.estimator import SpectralClustering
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
    "NMF",
    "OPTICS",
    "PCA",
    "AgglomerativeClustering",
    "Corpus",
    "DirichletProcessMixture",
    "EigenfaceClassifier",
    "KMeans",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "NearestNeighbors",
    "SelfOrganizingMap",
    "SpectralClustering",
    "SubspaceClassifier",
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
    "nmf_search",
    "plot_dendrogram",
    "plot_map",
    "plot_reachability",
    "plot_scree",
    "plot_silhouette",
    "register_distance",
    "rho_k",
    "sammon_map",
    "silhouette_samples",
    "silhouette_score",
    "sparseness",
]
