"""Reading and cleaning tables, resampling, metrics, statistics and linear models."""

from typing import TYPE_CHECKING

from pyml_data import stats
from pyml_data._cleaning.cleaner import Cleaner, find_outliers, impute
from pyml_data._features.indexer import Indexer
from pyml_data._features.scores import count_features, feature_disambiguities, feature_llrs
from pyml_data._linear.logistic import LogisticRegression
from pyml_data._linear.regression import CollinearityWarning, LinearRegression
from pyml_data._linear.ridge import Ridge, RidgeClassifier
from pyml_data._linear.ridge_cv import RidgeClassifierCV, RidgeCV
from pyml_data._metrics.classification import accuracy, balanced_accuracy, cross_entropy
from pyml_data._metrics.confusion import ConfusionMatrix
from pyml_data._metrics.errors import BinaryErrors, CategoricalErrors, RegressionErrors
from pyml_data._metrics.ranking import average_precision, roc_auc, roc_curve
from pyml_data._metrics.regression import mae, mse, r2, rmse
from pyml_data._plots import plot_confusion, plot_learning_curve, plot_residuals, plot_roc
from pyml_data._reading.read import (
    read_chunks,
    read_libsvm,
    read_libsvm_chunks,
    read_ragged,
    read_table,
)
from pyml_data._reading.report import TableReport, TableWarning, table_report
from pyml_data._sampling.bagging import bag, bootstrap, sample_from, sample_stratified
from pyml_data._sampling.models import cross_val_predict, cross_val_score
from pyml_data._sampling.partitions import (
    fracture,
    fracture_stratified,
    spread_strata,
    stratify,
    zip_evenly,
)
from pyml_data._sampling.samplers import (
    FunctionSampler,
    RandomSampler,
    SequenceSampler,
    batches,
    map_datasets,
)
from pyml_data._sampling.splitters import (
    ContiguousFolds,
    ForwardFolds,
    GroupedFolds,
    ModuloFolds,
    StratifiedFolds,
)
from pyml_data._sampling.validation import bag_cv, cross_validate

if TYPE_CHECKING:  # its module imports pandas
    from pyml_data._reading.ragged import RaggedTable as RaggedTable

__all__ = [
    "BinaryErrors",
    "CategoricalErrors",
    "Cleaner",
    "CollinearityWarning",
    "ConfusionMatrix",
    "ContiguousFolds",
    "ForwardFolds",
    "FunctionSampler",
    "GroupedFolds",
    "Indexer",
    "LinearRegression",
    "LogisticRegression",
    "ModuloFolds",
    "RandomSampler",
    "RegressionErrors",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "SequenceSampler",
    "StratifiedFolds",
    "TableReport",
    "TableWarning",
    "accuracy",
    "average_precision",
    "bag",
    "bag_cv",
    "balanced_accuracy",
    "batches",
    "bootstrap",
    "count_features",
    "cross_entropy",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "feature_disambiguities",
    "feature_llrs",
    "find_outliers",
    "fracture",
    "fracture_stratified",
    "impute",
    "mae",
    "map_datasets",
    "mse",
    "plot_confusion",
    "plot_learning_curve",
    "plot_residuals",
    "plot_roc",
    "r2",
    "read_chunks",
    "read_libsvm",
    "read_libsvm_chunks",
    "read_ragged",
    "read_table",
    "rmse",
    "roc_auc",
    "roc_curve",
    "sample_from",
    "sample_stratified",
    "spread_strata",
    "stats",
    "stratify",
    "table_report",
    "zip_evenly",
]
