"""A machine-learning toolbox. Each component is imported on first use."""

# Written by tools/write_meta.py.
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyml import array as array
    from pyml import bp as bp
    from pyml import cluster as cluster
    from pyml import data as data
    from pyml import easy as easy
    from pyml import graph as graph
    from pyml import nlp as nlp
    from pyml import opt as opt
    from pyml import reservoir as reservoir
    from pyml import rnn as rnn
    from pyml import svm as svm
    from pyml import trees as trees
    from pyml import ts as ts
    from pyml_array import ConvergenceWarning as ConvergenceWarning
    from pyml_array import Estimator as Estimator
    from pyml_array import InputError as InputError
    from pyml_array import NotFittedError as NotFittedError
    from pyml_array import cuda_available as cuda_available
    from pyml_array import load as load
    from pyml_array import register as register
    from pyml_array import save as save
    from pyml_array import set_threads as set_threads
    from pyml_array import warm as warm
    from pyml_bp import CD as CD
    from pyml_bp import DBM as DBM
    from pyml_bp import DBN as DBN
    from pyml_bp import PCD as PCD
    from pyml_bp import RBM as RBM
    from pyml_bp import BoltzmannMachine as BoltzmannMachine
    from pyml_bp import Cloud as Cloud
    from pyml_bp import MLPClassifier as MLPClassifier
    from pyml_bp import MLPRegressor as MLPRegressor
    from pyml_bp import Network as Network
    from pyml_bp import Sparsity as Sparsity
    from pyml_bp import chunks as chunks
    from pyml_bp import lumps as lumps
    from pyml_cluster import NMF as NMF
    from pyml_cluster import OPTICS as OPTICS
    from pyml_cluster import PCA as PCA
    from pyml_cluster import AgglomerativeClustering as AgglomerativeClustering
    from pyml_cluster import Corpus as Corpus
    from pyml_cluster import DirichletProcessMixture as DirichletProcessMixture
    from pyml_cluster import EigenfaceClassifier as EigenfaceClassifier
    from pyml_cluster import KMeans as KMeans
    from pyml_cluster import KNeighborsClassifier as KNeighborsClassifier
    from pyml_cluster import KNeighborsRegressor as KNeighborsRegressor
    from pyml_cluster import NearestNeighbors as NearestNeighbors
    from pyml_cluster import SelfOrganizingMap as SelfOrganizingMap
    from pyml_cluster import SpectralClustering as SpectralClustering
    from pyml_cluster import SubspaceClassifier as SubspaceClassifier
    from pyml_cluster import ball_hall_score as ball_hall_score
    from pyml_cluster import calinski_harabasz_score as calinski_harabasz_score
    from pyml_cluster import compare_cluster_counts as compare_cluster_counts
    from pyml_cluster import cophenetic_correlation as cophenetic_correlation
    from pyml_cluster import cophenetic_distances as cophenetic_distances
    from pyml_cluster import cut_tree as cut_tree
    from pyml_cluster import davies_bouldin_score as davies_bouldin_score
    from pyml_cluster import dunn_score as dunn_score
    from pyml_cluster import hartigan_score as hartigan_score
    from pyml_cluster import linkage as linkage
    from pyml_cluster import nmf_search as nmf_search
    from pyml_cluster import plot_dendrogram as plot_dendrogram
    from pyml_cluster import plot_map as plot_map
    from pyml_cluster import plot_reachability as plot_reachability
    from pyml_cluster import plot_scree as plot_scree
    from pyml_cluster import plot_silhouette as plot_silhouette
    from pyml_cluster import register_distance as register_distance
    from pyml_cluster import rho_k as rho_k
    from pyml_cluster import sammon_map as sammon_map
    from pyml_cluster import silhouette_samples as silhouette_samples
    from pyml_cluster import silhouette_score as silhouette_score
    from pyml_cluster import sparseness as sparseness
    from pyml_data import BinaryErrors as BinaryErrors
    from pyml_data import CategoricalErrors as CategoricalErrors
    from pyml_data import Cleaner as Cleaner
    from pyml_data import CollinearityWarning as CollinearityWarning
    from pyml_data import ConfusionMatrix as ConfusionMatrix
    from pyml_data import ContiguousFolds as ContiguousFolds
    from pyml_data import ForwardFolds as ForwardFolds
    from pyml_data import FunctionSampler as FunctionSampler
    from pyml_data import GroupedFolds as GroupedFolds
    from pyml_data import Indexer as Indexer
    from pyml_data import LinearRegression as LinearRegression
    from pyml_data import LogisticRegression as LogisticRegression
    from pyml_data import ModuloFolds as ModuloFolds
    from pyml_data import RandomSampler as RandomSampler
    from pyml_data import RegressionErrors as RegressionErrors
    from pyml_data import Ridge as Ridge
    from pyml_data import RidgeClassifier as RidgeClassifier
    from pyml_data import RidgeClassifierCV as RidgeClassifierCV
    from pyml_data import RidgeCV as RidgeCV
    from pyml_data import SequenceSampler as SequenceSampler
    from pyml_data import StratifiedFolds as StratifiedFolds
    from pyml_data import TableReport as TableReport
    from pyml_data import TableWarning as TableWarning
    from pyml_data import accuracy as accuracy
    from pyml_data import average_precision as average_precision
    from pyml_data import bag as bag
    from pyml_data import bag_cv as bag_cv
    from pyml_data import balanced_accuracy as balanced_accuracy
    from pyml_data import batches as batches
    from pyml_data import bootstrap as bootstrap
    from pyml_data import count_features as count_features
    from pyml_data import cross_entropy as cross_entropy
    from pyml_data import cross_val_predict as cross_val_predict
    from pyml_data import cross_val_score as cross_val_score
    from pyml_data import cross_validate as cross_validate
    from pyml_data import feature_disambiguities as feature_disambiguities
    from pyml_data import feature_llrs as feature_llrs
    from pyml_data import find_outliers as find_outliers
    from pyml_data import fracture as fracture
    from pyml_data import fracture_stratified as fracture_stratified
    from pyml_data import impute as impute
    from pyml_data import mae as mae
    from pyml_data import map_datasets as map_datasets
    from pyml_data import mse as mse
    from pyml_data import plot_confusion as plot_confusion
    from pyml_data import plot_learning_curve as plot_learning_curve
    from pyml_data import plot_residuals as plot_residuals
    from pyml_data import plot_roc as plot_roc
    from pyml_data import r2 as r2
    from pyml_data import read_chunks as read_chunks
    from pyml_data import read_libsvm as read_libsvm
    from pyml_data import read_libsvm_chunks as read_libsvm_chunks
    from pyml_data import read_ragged as read_ragged
    from pyml_data import read_table as read_table
    from pyml_data import rmse as rmse
    from pyml_data import roc_auc as roc_auc
    from pyml_data import roc_curve as roc_curve
    from pyml_data import sample_from as sample_from
    from pyml_data import sample_stratified as sample_stratified
    from pyml_data import spread_strata as spread_strata
    from pyml_data import stats as stats
    from pyml_data import stratify as stratify
    from pyml_data import table_report as table_report
    from pyml_data import zip_evenly as zip_evenly
    from pyml_easy import BHSModel as BHSModel
    from pyml_easy import CompositeModel as CompositeModel
    from pyml_easy import CrossValModel as CrossValModel
    from pyml_easy import DeepTest as DeepTest
    from pyml_easy import Diagnosis as Diagnosis
    from pyml_easy import Evaluation as Evaluation
    from pyml_easy import HalfStackModel as HalfStackModel
    from pyml_easy import Importances as Importances
    from pyml_easy import MultiModel as MultiModel
    from pyml_easy import NetworkModel as NetworkModel
    from pyml_easy import Ranking as Ranking
    from pyml_easy import RVFLModel as RVFLModel
    from pyml_easy import Samples as Samples
    from pyml_easy import SequenceModel as SequenceModel
    from pyml_easy import StackingModel as StackingModel
    from pyml_easy import TableModel as TableModel
    from pyml_easy import build as build
    from pyml_easy import column_importances as column_importances
    from pyml_easy import deep_test as deep_test
    from pyml_easy import diagnose as diagnose
    from pyml_easy import evaluate as evaluate
    from pyml_easy import load_samples as load_samples
    from pyml_easy import read_config as read_config
    from pyml_easy import write_config as write_config
    from pyml_easy import write_report as write_report
    from pyml_graph import Graph as Graph
    from pyml_graph import betweenness as betweenness
    from pyml_graph import closeness as closeness
    from pyml_graph import connected_components as connected_components
    from pyml_graph import degree_centrality as degree_centrality
    from pyml_graph import eccentricity as eccentricity
    from pyml_graph import eigenvector_centrality as eigenvector_centrality
    from pyml_graph import pagerank as pagerank
    from pyml_graph import shortest_path as shortest_path
    from pyml_graph import shortest_path_lengths as shortest_path_lengths
    from pyml_nlp import HDP as HDP
    from pyml_nlp import BagOfWords as BagOfWords
    from pyml_nlp import BernoulliNB as BernoulliNB
    from pyml_nlp import BleuDetails as BleuDetails
    from pyml_nlp import MultinomialNB as MultinomialNB
    from pyml_nlp import StringMatch as StringMatch
    from pyml_nlp import Topic as Topic
    from pyml_nlp import best_matches as best_matches
    from pyml_nlp import bleu as bleu
    from pyml_nlp import bleu_by_sentence as bleu_by_sentence
    from pyml_nlp import bleu_details as bleu_details
    from pyml_nlp import distance_matrix as distance_matrix
    from pyml_nlp import equivalence_clustering as equivalence_clustering
    from pyml_nlp import lcs_distance as lcs_distance
    from pyml_nlp import lcs_length as lcs_length
    from pyml_nlp import levenshtein as levenshtein
    from pyml_nlp import ngrams as ngrams
    from pyml_nlp import paired_distances as paired_distances
    from pyml_nlp import register_tokenizer as register_tokenizer
    from pyml_nlp import sentence_bleu as sentence_bleu
    from pyml_nlp import similarity_matrix as similarity_matrix
    from pyml_nlp import string_similarity as string_similarity
    from pyml_nlp import tokenize as tokenize
    from pyml_opt import L1 as L1
    from pyml_opt import L2 as L2
    from pyml_opt import SGD as SGD
    from pyml_opt import AdaBelief as AdaBelief
    from pyml_opt import Adadelta as Adadelta
    from pyml_opt import Adagrad as Adagrad
    from pyml_opt import Adam as Adam
    from pyml_opt import Adamax as Adamax
    from pyml_opt import ConjugateGradient as ConjugateGradient
    from pyml_opt import CosineSim as CosineSim
    from pyml_opt import DiffFunction as DiffFunction
    from pyml_opt import Hook as Hook
    from pyml_opt import Mixin as Mixin
    from pyml_opt import Monitor as Monitor
    from pyml_opt import NormalizedBatch as NormalizedBatch
    from pyml_opt import Optimizer as Optimizer
    from pyml_opt import Padam as Padam
    from pyml_opt import Perplexity as Perplexity
    from pyml_opt import PerWeight as PerWeight
    from pyml_opt import RMSProp as RMSProp
    from pyml_opt import RProp as RProp
    from pyml_opt import Run as Run
    from pyml_opt import Segmented as Segmented
    from pyml_opt import Top as Top
    from pyml_opt import check_gradient as check_gradient
    from pyml_opt import counters as counters
    from pyml_opt import minimize as minimize
    from pyml_opt import schedules as schedules
    from pyml_reservoir import MultiScaleReservoir as MultiScaleReservoir
    from pyml_reservoir import Reservoir as Reservoir
    from pyml_reservoir import ReservoirClassifier as ReservoirClassifier
    from pyml_reservoir import ReservoirComputer as ReservoirComputer
    from pyml_reservoir import ReservoirForecaster as ReservoirForecaster
    from pyml_reservoir import ReservoirHealth as ReservoirHealth
    from pyml_reservoir import ReservoirRegressor as ReservoirRegressor
    from pyml_reservoir import ReservoirTask as ReservoirTask
    from pyml_rnn import GRU as GRU
    from pyml_rnn import LSTM as LSTM
    from pyml_rnn import RNN as RNN
    from pyml_rnn import PlainCell as PlainCell
    from pyml_rnn import RNNClassifier as RNNClassifier
    from pyml_rnn import RNNRegressor as RNNRegressor
    from pyml_rnn import Stream as Stream
    from pyml_rnn import lag as lag
    from pyml_rnn import steps as steps
    from pyml_svm import SVC as SVC
    from pyml_svm import SVR as SVR
    from pyml_svm import GaussianProcessRegressor as GaussianProcessRegressor
    from pyml_svm import OneClassSVM as OneClassSVM
    from pyml_svm import kernels as kernels
    from pyml_svm import plot_process as plot_process
    from pyml_svm import register_function as register_function
    from pyml_trees import DecisionTreeClassifier as DecisionTreeClassifier
    from pyml_trees import DecisionTreeRegressor as DecisionTreeRegressor
    from pyml_trees import HistGradientBoostingClassifier as HistGradientBoostingClassifier
    from pyml_trees import HistGradientBoostingRegressor as HistGradientBoostingRegressor
    from pyml_trees import RandomForestClassifier as RandomForestClassifier
    from pyml_trees import RandomForestRegressor as RandomForestRegressor
    from pyml_trees import Rule as Rule
    from pyml_trees import Rules as Rules
    from pyml_trees import association_rules as association_rules
    from pyml_trees import export_text as export_text
    from pyml_trees import frequent_itemsets as frequent_itemsets
    from pyml_trees import plot_tree as plot_tree
    from pyml_ts import AutoRegression as AutoRegression
    from pyml_ts import Backtest as Backtest
    from pyml_ts import ChangeFinder as ChangeFinder
    from pyml_ts import ChangePoint as ChangePoint
    from pyml_ts import Detector as Detector
    from pyml_ts import DirectionDetector as DirectionDetector
    from pyml_ts import EECDetector as EECDetector
    from pyml_ts import Forecast as Forecast
    from pyml_ts import Forecaster as Forecaster
    from pyml_ts import HoltWinters as HoltWinters
    from pyml_ts import PeriodicDetector as PeriodicDetector
    from pyml_ts import Periodogram as Periodogram
    from pyml_ts import SeasonalModel as SeasonalModel
    from pyml_ts import SeasonalNaive as SeasonalNaive
    from pyml_ts import SNNDetector as SNNDetector
    from pyml_ts import TrendModel as TrendModel
    from pyml_ts import acf as acf
    from pyml_ts import backtest as backtest
    from pyml_ts import calendar_periods as calendar_periods
    from pyml_ts import ccf as ccf
    from pyml_ts import change_points as change_points
    from pyml_ts import difference as difference
    from pyml_ts import evenly_spaced as evenly_spaced
    from pyml_ts import find_period as find_period
    from pyml_ts import lagged_correlation as lagged_correlation
    from pyml_ts import lagged_covariance as lagged_covariance
    from pyml_ts import log_transform as log_transform
    from pyml_ts import logit as logit
    from pyml_ts import moving_average as moving_average
    from pyml_ts import pacf as pacf
    from pyml_ts import parcor_filter as parcor_filter
    from pyml_ts import periodogram as periodogram
    from pyml_ts import plot_acf as plot_acf
    from pyml_ts import plot_ccf as plot_ccf
    from pyml_ts import plot_decomposition as plot_decomposition
    from pyml_ts import plot_forecast as plot_forecast
    from pyml_ts import plot_parcor as plot_parcor
    from pyml_ts import plot_periodogram as plot_periodogram
    from pyml_ts import plot_scores as plot_scores
    from pyml_ts import ratio as ratio
    from pyml_ts import time_range as time_range
    from pyml_ts import time_series as time_series
else:
    # mypy must not see `__getattr__`, or it would let misspelt names pass.
    _HOMES = {
        "array": "array",
        "bp": "bp",
        "cluster": "cluster",
        "data": "data",
        "easy": "easy",
        "graph": "graph",
        "nlp": "nlp",
        "opt": "opt",
        "reservoir": "reservoir",
        "rnn": "rnn",
        "svm": "svm",
        "trees": "trees",
        "ts": "ts",
        "ConvergenceWarning": "array",
        "Estimator": "array",
        "InputError": "array",
        "NotFittedError": "array",
        "cuda_available": "array",
        "load": "array",
        "register": "array",
        "save": "array",
        "set_threads": "array",
        "warm": "array",
        "CD": "bp",
        "DBM": "bp",
        "DBN": "bp",
        "PCD": "bp",
        "RBM": "bp",
        "BoltzmannMachine": "bp",
        "Cloud": "bp",
        "MLPClassifier": "bp",
        "MLPRegressor": "bp",
        "Network": "bp",
        "Sparsity": "bp",
        "chunks": "bp",
        "lumps": "bp",
        "NMF": "cluster",
        "OPTICS": "cluster",
        "PCA": "cluster",
        "AgglomerativeClustering": "cluster",
        "Corpus": "cluster",
        "DirichletProcessMixture": "cluster",
        "EigenfaceClassifier": "cluster",
        "KMeans": "cluster",
        "KNeighborsClassifier": "cluster",
        "KNeighborsRegressor": "cluster",
        "NearestNeighbors": "cluster",
        "SelfOrganizingMap": "cluster",
        "SpectralClustering": "cluster",
        "SubspaceClassifier": "cluster",
        "ball_hall_score": "cluster",
        "calinski_harabasz_score": "cluster",
        "compare_cluster_counts": "cluster",
        "cophenetic_correlation": "cluster",
        "cophenetic_distances": "cluster",
        "cut_tree": "cluster",
        "davies_bouldin_score": "cluster",
        "dunn_score": "cluster",
        "hartigan_score": "cluster",
        "linkage": "cluster",
        "nmf_search": "cluster",
        "plot_dendrogram": "cluster",
        "plot_map": "cluster",
        "plot_reachability": "cluster",
        "plot_scree": "cluster",
        "plot_silhouette": "cluster",
        "register_distance": "cluster",
        "rho_k": "cluster",
        "sammon_map": "cluster",
        "silhouette_samples": "cluster",
        "silhouette_score": "cluster",
        "sparseness": "cluster",
        "BinaryErrors": "data",
        "CategoricalErrors": "data",
        "Cleaner": "data",
        "CollinearityWarning": "data",
        "ConfusionMatrix": "data",
        "ContiguousFolds": "data",
        "ForwardFolds": "data",
        "FunctionSampler": "data",
        "GroupedFolds": "data",
        "Indexer": "data",
        "LinearRegression": "data",
        "LogisticRegression": "data",
        "ModuloFolds": "data",
        "RandomSampler": "data",
        "RegressionErrors": "data",
        "Ridge": "data",
        "RidgeClassifier": "data",
        "RidgeClassifierCV": "data",
        "RidgeCV": "data",
        "SequenceSampler": "data",
        "StratifiedFolds": "data",
        "TableReport": "data",
        "TableWarning": "data",
        "accuracy": "data",
        "average_precision": "data",
        "bag": "data",
        "bag_cv": "data",
        "balanced_accuracy": "data",
        "batches": "data",
        "bootstrap": "data",
        "count_features": "data",
        "cross_entropy": "data",
        "cross_val_predict": "data",
        "cross_val_score": "data",
        "cross_validate": "data",
        "feature_disambiguities": "data",
        "feature_llrs": "data",
        "find_outliers": "data",
        "fracture": "data",
        "fracture_stratified": "data",
        "impute": "data",
        "mae": "data",
        "map_datasets": "data",
        "mse": "data",
        "plot_confusion": "data",
        "plot_learning_curve": "data",
        "plot_residuals": "data",
        "plot_roc": "data",
        "r2": "data",
        "read_chunks": "data",
        "read_libsvm": "data",
        "read_libsvm_chunks": "data",
        "read_ragged": "data",
        "read_table": "data",
        "rmse": "data",
        "roc_auc": "data",
        "roc_curve": "data",
        "sample_from": "data",
        "sample_stratified": "data",
        "spread_strata": "data",
        "stats": "data",
        "stratify": "data",
        "table_report": "data",
        "zip_evenly": "data",
        "BHSModel": "easy",
        "CompositeModel": "easy",
        "CrossValModel": "easy",
        "DeepTest": "easy",
        "Diagnosis": "easy",
        "Evaluation": "easy",
        "HalfStackModel": "easy",
        "Importances": "easy",
        "MultiModel": "easy",
        "NetworkModel": "easy",
        "Ranking": "easy",
        "RVFLModel": "easy",
        "Samples": "easy",
        "SequenceModel": "easy",
        "StackingModel": "easy",
        "TableModel": "easy",
        "build": "easy",
        "column_importances": "easy",
        "deep_test": "easy",
        "diagnose": "easy",
        "evaluate": "easy",
        "load_samples": "easy",
        "read_config": "easy",
        "write_config": "easy",
        "write_report": "easy",
        "Graph": "graph",
        "betweenness": "graph",
        "closeness": "graph",
        "connected_components": "graph",
        "degree_centrality": "graph",
        "eccentricity": "graph",
        "eigenvector_centrality": "graph",
        "pagerank": "graph",
        "shortest_path": "graph",
        "shortest_path_lengths": "graph",
        "HDP": "nlp",
        "BagOfWords": "nlp",
        "BernoulliNB": "nlp",
        "BleuDetails": "nlp",
        "MultinomialNB": "nlp",
        "StringMatch": "nlp",
        "Topic": "nlp",
        "best_matches": "nlp",
        "bleu": "nlp",
        "bleu_by_sentence": "nlp",
        "bleu_details": "nlp",
        "distance_matrix": "nlp",
        "equivalence_clustering": "nlp",
        "lcs_distance": "nlp",
        "lcs_length": "nlp",
        "levenshtein": "nlp",
        "ngrams": "nlp",
        "paired_distances": "nlp",
        "register_tokenizer": "nlp",
        "sentence_bleu": "nlp",
        "similarity_matrix": "nlp",
        "string_similarity": "nlp",
        "tokenize": "nlp",
        "L1": "opt",
        "L2": "opt",
        "SGD": "opt",
        "AdaBelief": "opt",
        "Adadelta": "opt",
        "Adagrad": "opt",
        "Adam": "opt",
        "Adamax": "opt",
        "ConjugateGradient": "opt",
        "CosineSim": "opt",
        "DiffFunction": "opt",
        "Hook": "opt",
        "Mixin": "opt",
        "Monitor": "opt",
        "NormalizedBatch": "opt",
        "Optimizer": "opt",
        "Padam": "opt",
        "Perplexity": "opt",
        "PerWeight": "opt",
        "RMSProp": "opt",
        "RProp": "opt",
        "Run": "opt",
        "Segmented": "opt",
        "Top": "opt",
        "check_gradient": "opt",
        "counters": "opt",
        "minimize": "opt",
        "schedules": "opt",
        "MultiScaleReservoir": "reservoir",
        "Reservoir": "reservoir",
        "ReservoirClassifier": "reservoir",
        "ReservoirComputer": "reservoir",
        "ReservoirForecaster": "reservoir",
        "ReservoirHealth": "reservoir",
        "ReservoirRegressor": "reservoir",
        "ReservoirTask": "reservoir",
        "GRU": "rnn",
        "LSTM": "rnn",
        "RNN": "rnn",
        "PlainCell": "rnn",
        "RNNClassifier": "rnn",
        "RNNRegressor": "rnn",
        "Stream": "rnn",
        "lag": "rnn",
        "steps": "rnn",
        "SVC": "svm",
        "SVR": "svm",
        "GaussianProcessRegressor": "svm",
        "OneClassSVM": "svm",
        "kernels": "svm",
        "plot_process": "svm",
        "register_function": "svm",
        "DecisionTreeClassifier": "trees",
        "DecisionTreeRegressor": "trees",
        "HistGradientBoostingClassifier": "trees",
        "HistGradientBoostingRegressor": "trees",
        "RandomForestClassifier": "trees",
        "RandomForestRegressor": "trees",
        "Rule": "trees",
        "Rules": "trees",
        "association_rules": "trees",
        "export_text": "trees",
        "frequent_itemsets": "trees",
        "plot_tree": "trees",
        "AutoRegression": "ts",
        "Backtest": "ts",
        "ChangeFinder": "ts",
        "ChangePoint": "ts",
        "Detector": "ts",
        "DirectionDetector": "ts",
        "EECDetector": "ts",
        "Forecast": "ts",
        "Forecaster": "ts",
        "HoltWinters": "ts",
        "PeriodicDetector": "ts",
        "Periodogram": "ts",
        "SeasonalModel": "ts",
        "SeasonalNaive": "ts",
        "SNNDetector": "ts",
        "TrendModel": "ts",
        "acf": "ts",
        "backtest": "ts",
        "calendar_periods": "ts",
        "ccf": "ts",
        "change_points": "ts",
        "difference": "ts",
        "evenly_spaced": "ts",
        "find_period": "ts",
        "lagged_correlation": "ts",
        "lagged_covariance": "ts",
        "log_transform": "ts",
        "logit": "ts",
        "moving_average": "ts",
        "pacf": "ts",
        "parcor_filter": "ts",
        "periodogram": "ts",
        "plot_acf": "ts",
        "plot_ccf": "ts",
        "plot_decomposition": "ts",
        "plot_forecast": "ts",
        "plot_parcor": "ts",
        "plot_periodogram": "ts",
        "plot_scores": "ts",
        "ratio": "ts",
        "time_range": "ts",
        "time_series": "ts",
    }
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'pyml' has no attribute {name!r}")
        component = importlib.import_module(f"pyml.{_HOMES[name]}")
        globals()[name] = component if name == _HOMES[name] else getattr(component, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
