"""Support vector machines and Gaussian processes."""

from pyml_svm import kernels
from pyml_svm._functions import register_function
from pyml_svm._machines.classifier import SVC
from pyml_svm._machines.one_class import OneClassSVM
from pyml_svm._machines.regressor import SVR
from pyml_svm._processes.estimator import GaussianProcessRegressor
from pyml_svm._processes.plot import plot_process

__all__ = [
    "SVC",
    "SVR",
    "GaussianProcessRegressor",
    "OneClassSVM",
    "kernels",
    "plot_process",
    "register_function",
]
