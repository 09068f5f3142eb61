"""The parts that a `Network` is built from.

A lump describes a matrix, usually with one row per instance of the batch. It computes nothing
itself. Operators combine lumps into new ones: `+ - * / ** @`, `abs(x)` and `x[:, 2:5]`.
"""

from pyml_array import register
from pyml_bp.lumps._activations import (
    ELU,
    GELU,
    SELU,
    BentIdentity,
    ElliotSig,
    HardLim,
    LeakyReLU,
    Linear,
    RadBas,
    ReLU,
    ScaledTanh,
    Sigmoid,
    Sine,
    Softplus,
    Tanh,
)
from pyml_bp.lumps._arithmetic import Abs, Add, Divide, Elementwise, Exp, MatMul, Multiply, Subtract
from pyml_bp.lumps._base import Constant, Input, Lump, Weight
from pyml_bp.lumps._batch_norm import BatchNorm
from pyml_bp.lumps._columns import Concat, Ref, Rep, Slice, Stretch
from pyml_bp.lumps._dense import Dense
from pyml_bp.lumps._embedding import Embedding
from pyml_bp.lumps._groups import LogSoftmax, Max, MaxChannel, Min, Normalized, Softmax, Sum
from pyml_bp.lumps._losses import (
    BinaryCrossEntropy,
    Loss,
    SoftmaxCrossEntropy,
    SquaredDifference,
    balanced_weights,
)
from pyml_bp.lumps._noise import (
    AlphaDropout,
    Dropout,
    GaussianDropout,
    GaussianRandom,
    SampleBinary,
)
from pyml_bp.lumps._processes import Distances, GaussianProcess, Periodic, RoughExponential

__all__ = [
    "ELU",
    "GELU",
    "SELU",
    "Abs",
    "Add",
    "AlphaDropout",
    "BatchNorm",
    "BentIdentity",
    "BinaryCrossEntropy",
    "Concat",
    "Constant",
    "Dense",
    "Distances",
    "Divide",
    "Dropout",
    "Elementwise",
    "ElliotSig",
    "Embedding",
    "Exp",
    "GaussianDropout",
    "GaussianProcess",
    "GaussianRandom",
    "HardLim",
    "Input",
    "LeakyReLU",
    "Linear",
    "LogSoftmax",
    "Loss",
    "Lump",
    "MatMul",
    "Max",
    "MaxChannel",
    "Min",
    "Multiply",
    "Normalized",
    "Periodic",
    "RadBas",
    "ReLU",
    "Ref",
    "Rep",
    "RoughExponential",
    "SampleBinary",
    "ScaledTanh",
    "Sigmoid",
    "Sine",
    "Slice",
    "Softmax",
    "SoftmaxCrossEntropy",
    "Softplus",
    "SquaredDifference",
    "Stretch",
    "Subtract",
    "Sum",
    "Tanh",
    "Weight",
    "balanced_weights",
]

# Model files hold these names, and the names of the constructors' parameters.
for _name in set(__all__) - {"Lump", "balanced_weights"}:
    register(f"bp.lumps.{_name}")(globals()[_name])
