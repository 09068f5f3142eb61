"""What the three machines share: parameters, training rows, support vectors and their sums."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import ConvergenceWarning, Estimator, InputError, NotFittedError
from pyml_array.checks import as_array, as_weights, is_sparse, saved_array
from pyml_array.errors import also_sklearn
from pyml_array.features import Features
from pyml_array.memory import keep_freed_memory, require_memory
from pyml_array.parameters import choice, flag, real, whole
from pyml_array.progress import progress
from pyml_array.threads import without_blas_threads
from pyml_svm._gram.points import Floats, Indices, Mixture
from pyml_svm._gram.space import Space, resolved_gamma, resolved_kernel
from pyml_svm._machines.expansion import Expansion
from pyml_svm._solving.problem import Settings, Solution
from pyml_svm._solving.training import Trainer
from pyml_svm.kernels import Kernel
from pyml_svm.kernels._foreign import saved_kernel

_COPIES = 4  # of the table in float64, at most, while training
_ASYMMETRY = 1e-4
_LEAST_BOUND = 1e-100


class Machine(Estimator):
    """A sum of kernel values over support vectors, plus an intercept."""

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    max_iter: int
    support_: NDArray[np.int32]
    n_support_: NDArray[np.int32]
    dual_coef_: Floats
    intercept_: Floats
    coef_: Any
    n_iter_: Any
    _expansion: Expansion | None = None

    @cached_property  # so that `fit` can set it
    def support_vectors_(self) -> Any:
        """The rows that `support_` lists. With the linear kernel, a model file leaves them out."""
        self._require_fitted()
        raise NotFittedError(
            f"This {type(self).__name__} was loaded from a model file, which does not hold a "
            "linear kernel's support_vectors_. They are the training rows that support_ lists"
        )

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        for part, name in ("parameters", "kernel"), ("learnt", "kernel_"):
            if name in saved[part]:
                saved[part][name] = saved_kernel(saved[part][name])
        if "coef_" in saved["learnt"]:  # they are the user's rows, and the model needs none
            saved["learnt"].pop("support_vectors_", None)
        for name, value in saved["learnt"].items():
            if is_sparse(value):
                saved["learnt"][name] = value.data, value.indices, value.indptr
        return saved

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_expansion"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = (
            not isinstance(self.kernel, Kernel) and not tags.input_tags.pairwise
        )
        return tags

    @contextmanager
    def _training(self, X: Any) -> Iterator[Trainer]:
        """Check the parameters and X. Whatever fails in the block leaves the model as it was."""
        settings = Settings(
            real(self.tol, "tol", 0, ends="()"),
            whole(self.max_iter, "max_iter", -1),
            flag(self.shrinking, "shrinking"),
            int(real(self.cache_size, "cache_size", 0, 2**30, "(]") * 2**20),
        )
        keep_freed_memory()
        with self._all_or_nothing(), without_blas_threads():
            self._forget()
            self.kernel_ = resolved_kernel(self.kernel)
            features = self._learn_columns(X)
            self.shape_fit_ = features.shape
            if self.kernel_ == "precomputed":
                rows, space = _kernel_matrix(features), None
            else:
                cells = np.prod(features.shape) if features.sparse is None else features.sparse.nnz
                require_memory(8 * _COPIES * int(cells), "training", "Use fewer rows.")
                rows = features.whole()
                uses_gamma = self.kernel_ in ("rbf", "poly", "sigmoid")
                self.gamma_ = resolved_gamma(self.gamma, rows) if uses_gamma else 0.0
                space = Space(self.kernel_, self.gamma_, self.degree, self.coef0, rows)
                self.degree_, self.coef0_ = int(self.degree), float(self.coef0)
            trainer = Trainer(rows, space, self.kernel_ == "linear", settings)
            with progress(None, "training", "step") as trainer.report:
                yield trainer
            self._expansion = self._expanded()
        if self.fit_status_:
            warnings.warn(
                f"{type(self).__name__} stopped after {np.max(self.n_iter_):,} steps, and has not "
                "converged. Scale the columns of X; else lower C, or raise tol or max_iter",
                also_sklearn(ConvergenceWarning),
                stacklevel=4,
            )

    def _row_weights(self, sample_weight: Any) -> Floats:
        weights = as_weights(sample_weight, self.shape_fit_[0])
        return np.ones(self.shape_fit_[0]) if weights is None else weights

    def _keep(self, rows: Any, solution: Solution, order: Indices | None = None) -> None:
        """Keep one machine's solution, or that of several on the rows `order`."""
        betas = np.atleast_2d(solution.beta)
        used = np.flatnonzero(betas.any(axis=0))
        support = used if order is None else order[used]
        self.support_, self.dual_coef_ = support.astype(np.int32), betas.take(used, 1)
        self.n_support_ = np.array([len(support)], np.int32)
        is_given = self.kernel_ == "precomputed"
        self.support_vectors_ = (
            np.empty((0, 0)) if is_given else rows[support].astype(np.float64, copy=False)
        )
        self.intercept_ = np.atleast_1d(solution.intercept)
        self.n_iter_, self.fit_status_ = solution.steps, int(not solution.has_converged)
        # New rows can make a polynomial's values, and their errors, as large as they like.
        self.dtype_ = "float32" if solution.noise and self.kernel_ == "rbf" else "float64"
        if self.kernel_ == "linear":
            self.coef_ = solution.coefficients.reshape(len(self.intercept_), -1)
        if not (np.isfinite(self.dual_coef_).all() and np.isfinite(self.intercept_).all()):
            raise InputError("training overflowed. Scale X and y, or lower C")

    def _mixture(self) -> Mixture:
        return Mixture.single(self.dual_coef_[0])

    def _expanded(self) -> Expansion:
        if self.kernel_ == "linear":
            return Expansion.linear(self.coef_, self.intercept_)
        if self.kernel_ == "precomputed":
            return Expansion.precomputed(self.support_, self._mixture(), self.intercept_)
        vectors = self.support_vectors_
        space = Space(self.kernel_, self.gamma_, self.degree_, self.coef0_, vectors)
        dtype = self.dtype_ if space.allows_single and self.kernel_ == "rbf" else "float64"
        return Expansion.over(space, vectors, dtype, self._mixture(), self.intercept_)

    def _decided(self, X: Any, then: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """Return `then(sums)` for blocks of X, joined. `sums` has a column for each row."""
        self._require_fitted()
        if self.kernel_ == "precomputed" and (given := Features(X)).shape[1] != self.n_features_in_:
            given.require_finite()
            raise InputError(
                f"X has {given.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input: the kernel's value for each training row"
            )
        features = self._known_columns(X)
        if self._expansion is None:
            self._expansion = self._expanded()
        return self._expansion.apply(features, then)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        if len(self.n_support_) != len(getattr(self, "classes_", [0])):
            raise InputError("n_support_ must have one entry, or one for each class")
        self.kernel_ = resolved_kernel(self.kernel_)
        choice(self.dtype_, "dtype_", ("float32", "float64"))
        support, sizes = (as_array(a, "the support") for a in (self.support_, self.n_support_))
        is_whole = support.dtype.kind == sizes.dtype.kind == "i" and support.ndim == sizes.ndim == 1
        if not is_whole or sizes.min() < 0 or sum(sizes.tolist()) != len(support):
            raise InputError("n_support_ must count the entries of support_")
        sums, columns = max(1, len(sizes) * (len(sizes) - 1) // 2), self.n_features_in_
        self.intercept_ = _saved(self.intercept_, "intercept_", (sums,))
        self.dual_coef_ = _saved(
            self.dual_coef_, "dual_coef_", (max(1, len(sizes) - 1), len(support))
        )
        if self.kernel_ == "precomputed":
            if np.any((support < 0) | (support >= columns)):
                raise InputError(f"support_ must lie from 0 to below {columns}")
        elif self.kernel_ == "linear":
            self.coef_ = _saved_rows(self.coef_, "coef_", (sums, columns))
        else:
            real(self.gamma_, "gamma_", 0)
            self.support_vectors_ = _saved_rows(
                self.support_vectors_, "support_vectors_", (len(support), columns)
            )
        self._expansion = self._expanded()


def bounds_of(penalty: float, weights: Floats) -> Floats:
    """Return the most that each row's coefficient can be."""
    if not _LEAST_BOUND < penalty * float(weights.max()) < 1 / _LEAST_BOUND:
        raise InputError(
            f"C times the largest weight must lie from {_LEAST_BOUND:g} to {1 / _LEAST_BOUND:g}"
        )
    return penalty * weights


def _saved(value: object, name: str, shape: tuple[int, ...]) -> Floats:
    is_empty = 0 in shape and np.shape(as_array(value, name)) == shape
    return np.zeros(shape) if is_empty else saved_array(value, name, shape).astype(np.float64)


def _saved_rows(value: object, name: str, shape: tuple[int, int]) -> Any:
    if not isinstance(value, tuple):
        return _saved(value, name, shape)
    from scipy.sparse import csr_array

    matrix = csr_array(value, shape=shape)
    return Features(matrix, name).whole() if shape[0] else matrix


def _kernel_matrix(features: Features) -> NDArray[Any]:
    rows, columns = features.shape
    matrix: NDArray[Any] = features.whole()
    if features.sparse is not None or rows != columns:
        raise InputError(
            "with kernel='precomputed', X must be a dense, square matrix and not sparse: the "
            f"kernel's value for each pair of rows. It has shape {features.shape}"
        )
    some = np.arange(0, rows, 1 + rows // 64)
    if np.abs(matrix[some] - matrix[:, some].T).max() > _ASYMMETRY * np.abs(matrix[some]).max():
        raise InputError("with kernel='precomputed', X must be symmetric")
    return matrix
