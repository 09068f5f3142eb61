"""The parts that a `Network` is built from.

A lump describes a matrix, usually with one row per instance of the batch. It computes nothing
itself. `+`, `-`, `*` and `@` combine lumps into new ones.
"""

from pyml_bp.lumps._activations import Dropout, ReLU, Sigmoid, Softmax, Tanh
from pyml_bp.lumps._base import Elementwise, Input, Lump, MatMul, Weight
from pyml_bp.lumps._dense import Dense
from pyml_bp.lumps._losses import BinaryCrossEntropy, SoftmaxCrossEntropy, SquaredDifference

__all__ = [
    "BinaryCrossEntropy",
    "Dense",
    "Dropout",
    "Elementwise",
    "Input",
    "Lump",
    "MatMul",
    "ReLU",
    "Sigmoid",
    "Softmax",
    "SoftmaxCrossEntropy",
    "SquaredDifference",
    "Tanh",
    "Weight",
]
