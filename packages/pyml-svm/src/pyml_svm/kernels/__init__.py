"""Kernels for Gaussian processes and support vector machines. They combine with +, * and **.

The names are scikit-learn's. Each hyperparameter has bounds, within which a Gaussian process tunes
it; `"fixed"` in their place keeps it as it is.
"""

from pyml_svm.kernels._base import ConstantKernel, Exponentiation, Kernel, Product, Sum
from pyml_svm.kernels._others import Custom, DotProduct, ExpSineSquared, WhiteKernel
from pyml_svm.kernels._radial import RBF, Matern, RationalQuadratic, RoughExponential

__all__ = [
    "RBF",
    "ConstantKernel",
    "Custom",
    "DotProduct",
    "ExpSineSquared",
    "Exponentiation",
    "Kernel",
    "Matern",
    "Product",
    "RationalQuadratic",
    "RoughExponential",
    "Sum",
    "WhiteKernel",
]
