"""The Gaussian-process regressor."""

import copy
import numbers
from collections.abc import Callable, Sized
from typing import Any, Self

import numpy as np

from pyml_array import InputError, register
from pyml_array.checks import as_array, as_floats, saved_array
from pyml_array.copies import unfitted
from pyml_array.estimator import Regressor
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, flag, generator, real, whole
from pyml_array.scaling import standard_scale
from pyml_array.targets import as_targets
from pyml_svm._functions import named, resolved_function
from pyml_svm._gram.points import Floats
from pyml_svm._processes import factor, posterior
from pyml_svm._processes.likelihood import Likelihood, log_likelihood, tuned
from pyml_svm.kernels import RBF, ConstantKernel, Kernel
from pyml_svm.kernels._base import dense_rows
from pyml_svm.kernels._foreign import as_kernel, saved_kernel

_MOST_RESTARTS = 10_000


@register("svm.GaussianProcessRegressor")
class GaussianProcessRegressor(Regressor):
    """Gaussian-process regression, with scikit-learn's parameters and attributes.

    Before `fit`, `predict` and `sample_y` describe the prior.

    Args:
        kernel: One of `kernels` or of scikit-learn's, or a function of two tables. The default is
            `ConstantKernel() * RBF()`.
        alpha: The variance of the noise in y, or one for each row. A `WhiteKernel` learns it.
        optimizer: "fmin_l_bfgs_b" tunes the kernel by its marginal likelihood, and None keeps it.
        normalize_y: Whether the kernel describes y less its mean, in standard deviations.
        mean: The prior's mean: a number, a function of an array, or an estimator to fit first.

    Attributes:
        jitter_: The variance that was added to the diagonal to make it positive definite.

    >>> model = GaussianProcessRegressor(RBF(), optimizer=None).fit([[0.0]], [2.0])
    >>> np.round(model.predict([[0.0], [1.0]], return_std=True), 3)
    array([[2.   , 1.213],
           [0.   , 0.795]])
    """

    _lower: Floats | None = None

    def __init__(
        self,
        kernel: Any = None,
        *,
        alpha: Any = 1e-10,
        optimizer: str | Callable[..., Any] | None = "fmin_l_bfgs_b",
        n_restarts_optimizer: int = 0,
        normalize_y: bool = False,
        mean: Any = 0.0,
        random_state: Any = None,
    ) -> None:
        self.kernel, self.alpha, self.optimizer = kernel, alpha, optimizer
        self.n_restarts_optimizer, self.normalize_y = n_restarts_optimizer, normalize_y
        self.mean, self.random_state = mean, random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Tune the kernel, and condition on the rows. `y` may have several columns."""
        if not callable(self.optimizer):
            choice(self.optimizer, "optimizer, unless it is a function,", ("fmin_l_bfgs_b", None))
        return self._fit(X, y, self.alpha, self.optimizer)

    def update(self, X: Any, y: Any, alpha: Any = None) -> Self:
        """Return a new process that has also seen these rows, with the same kernel and mean.

        That takes time in the square of the rows so far, not the cube. `alpha` is their noise.
        """
        other = copy.copy(self)
        if all(isinstance(each, Sized) and not len(each) for each in (y, X)):
            return other
        if not self.__sklearn_is_fitted__():
            return other._fit(X, y, self.alpha if alpha is None else alpha, None)
        if alpha is None and np.size(self.alpha) > 1:
            raise InputError("the model has an alpha for each row, so update needs one as well")
        rows = _dense(self._known_columns(X))
        targets = as_targets(y, len(rows)).reshape(len(rows), -1)
        if targets.shape[1] != len(self.y_mean_):
            raise InputError(f"y must have {len(self.y_mean_)} columns, got {targets.shape[1]}")
        factor.require_room(len(self.X_train_) + len(rows))
        scaled = (targets - self._prior_means(self.mean_, rows) - self.y_mean_) / self.y_scale_
        everything = np.concatenate([self._targets, scaled])
        noise = _noise(self.alpha if alpha is None else alpha, len(rows))
        other.X_train_ = np.concatenate([self.X_train_, rows])
        other.noise_ = np.concatenate([self.noise_, noise])
        with factor.own_threads():
            jitter = self.jitter_
            lower = factor.extended(self.L_, self.kernel_, other.X_train_, noise + jitter)
            if lower is None:
                lower, jitter = factor.factorise(self.kernel_, other.X_train_, other.noise_)
            other._keep(lower, everything, factor.solve_few(lower, everything), jitter)
        return other

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
        """Return the posterior mean, and if asked its deviations or its covariance matrix.

        Those include a `WhiteKernel`'s noise, but not `alpha`.
        """
        if flag(return_std, "return_std") & flag(return_cov, "return_cov"):
            raise InputError("at most one of return_std and return_cov can be requested")
        if self.__sklearn_is_fitted__():
            rows, kernel = _dense(self._known_columns(X)), self.kernel_
            offsets, scales = self._prior_means(self.mean_, rows) + self.y_mean_, self.y_scale_
            lower = self.L_ if return_std or return_cov else None
            evidence = posterior.Evidence(self.X_train_, self._weights, lower)
        else:
            rows = _dense(Features(X))
            kernel, scales, evidence = self._prior_kernel(rows), np.ones(1), None
            offsets = self._prior_means(self.mean, rows)
        with factor.own_threads():
            if return_cov:
                means, covariances = posterior.with_covariances(kernel, evidence, rows, len(scales))
                spreads = covariances[..., np.newaxis] * scales**2
            else:
                means, variances = posterior.with_variances(kernel, evidence, rows, return_std)
                spreads = np.sqrt(variances)[:, np.newaxis] * scales
        means = _squeezed(means * scales + offsets)
        return (means, _squeezed(spreads)) if return_std or return_cov else means

    def sample_y(self, X: Any, n_samples: int = 1, random_state: Any = 0) -> Floats:
        """Return functions drawn from the posterior, at the rows of X, along the last axis."""
        count, rng = whole(n_samples, "n_samples", 1), generator(random_state)
        means, covariances = self.predict(X, return_cov=True)
        require_memory(24 * means.size * count, f"drawing {count:,} samples", "Draw fewer.")
        matrices = np.moveaxis(np.atleast_3d(covariances), -1, 0)
        with factor.own_threads():
            draws = np.stack([posterior.drawn(matrix, count, rng) for matrix in matrices], axis=1)
        return np.asarray(means[..., np.newaxis] + draws.reshape(*means.shape, count))

    def log_marginal_likelihood(self, theta: Any = None, eval_gradient: bool = False) -> Any:
        """Return it for the fitted kernel or another `theta`, and if asked its gradient."""
        self._require_fitted()
        if theta is None and not eval_gradient:
            return self.log_marginal_likelihood_value_
        kernel = self.kernel_ if theta is None else self.kernel_.clone_with_theta(theta)
        kernel.check(self.n_features_in_)
        factor.require_room(len(self.X_train_))
        likelihood = Likelihood(self.X_train_, self._targets, self.noise_)
        with factor.own_threads():
            return (likelihood.value_and_gradient if eval_gradient else likelihood.value)(kernel)

    @property
    def L_(self) -> Floats:
        """The lower Cholesky factor of the training rows' covariance. Files don't hold it."""
        self._require_fitted()
        if self._lower is None:
            factor.require_room(len(self.X_train_))
            with factor.own_threads():
                noise = self.noise_ + self.jitter_
                self._lower = factor.factorise(self.kernel_, self.X_train_, noise)[0]
        return self._lower

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        parameters, learnt = saved["parameters"], saved["learnt"]
        parameters["kernel"] = saved_kernel(self.kernel)
        parameters["optimizer"] = named.saved(self.optimizer, "optimizer")
        parameters["mean"] = named.saved(self.mean, "mean")
        if learnt:
            learnt["mean_"] = named.saved(self.mean_, "mean")
        return saved

    @classmethod
    def from_saved(cls, saved: dict[str, Any]) -> Self:
        model = super().from_saved(saved)
        if isinstance(model.optimizer, str):
            model.optimizer = named.functions.get(model.optimizer, model.optimizer)
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lower"}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.target_tags.multi_output = False, True
        return tags

    @property
    def _targets(self) -> Floats:
        return self.y_train_.reshape(len(self.X_train_), -1)

    @property
    def _weights(self) -> Floats:
        return self.alpha_.reshape(len(self.X_train_), -1)

    def _observed(self) -> Floats:
        """Return the training targets as they were given, with a column per output."""
        offsets = self._prior_means(self.mean_, self.X_train_) + self.y_mean_
        return np.asarray(self._targets * self.y_scale_ + offsets)

    def _fit(self, X: Any, y: Any, alpha: Any, optimizer: Any) -> Self:
        restarts = whole(self.n_restarts_optimizer, "n_restarts_optimizer", 0, _MOST_RESTARTS)
        rng = generator(self.random_state)
        with self._all_or_nothing():
            self._forget()
            features = self._learn_columns(X)
            factor.require_room(features.shape[0])
            self.X_train_ = rows = _dense(features).copy()
            targets = self._learn_scale(rows, as_targets(y, len(rows)).astype(np.float64))
            likelihood = Likelihood(rows, targets, _noise(alpha, len(rows)))
            kernel = self._prior_kernel(rows).copied()
            with factor.own_threads():
                if optimizer is not None and len(kernel.theta):
                    own = optimizer if callable(optimizer) else None
                    kernel = tuned(kernel, likelihood, own, restarts, rng)
                likelihood.value(kernel)
            self.kernel_, self.noise_ = kernel, likelihood.noise
            self._keep(likelihood.lower, targets, likelihood.weights, likelihood.jitter)
        return self

    def _learn_scale(self, rows: Floats, y: Floats) -> Floats:
        """Learn the mean and the scale, and return what is left of y for the kernel."""
        is_model = hasattr(self.mean, "fit") and not isinstance(self.mean, type)
        self.mean_ = unfitted(self.mean).fit(rows, y) if is_model else self.mean
        outputs = y.size // len(y)
        self.y_mean_, self.y_scale_ = np.zeros(outputs), np.ones(outputs)
        rest = y.reshape(len(y), -1) - self._prior_means(self.mean_, rows)
        if flag(self.normalize_y, "normalize_y"):
            self.y_mean_, self.y_scale_ = standard_scale(rest)
        return np.asarray((rest - self.y_mean_) / self.y_scale_)

    def _keep(self, lower: Floats, targets: Floats, weights: Floats, jitter: float) -> None:
        self.log_marginal_likelihood_value_ = log_likelihood(lower, targets, weights)
        if not np.isfinite(self.log_marginal_likelihood_value_):
            raise InputError("y is so large that its likelihood overflows. Set normalize_y=True")
        self._lower, self.jitter_ = lower, jitter
        self.y_train_, self.alpha_ = _squeezed(targets), np.ascontiguousarray(_squeezed(weights))

    def _prior_kernel(self, rows: Floats) -> Kernel:
        kernel = ConstantKernel() * RBF() if self.kernel is None else as_kernel(self.kernel)
        kernel.check(rows.shape[1])
        return kernel

    def _prior_means(self, mean: Any, rows: Floats) -> Any:
        """Return what broadcasts to a column for each output."""
        if isinstance(mean, numbers.Real):
            return real(mean, "mean", -np.inf, ends="()")
        function = getattr(mean, "predict", None) or resolved_function(
            mean, "mean, unless it is a number,"
        )
        values = as_targets(function(rows), len(rows), "the mean's result").reshape(len(rows), -1)
        if values.shape[1] not in (1, len(getattr(self, "y_mean_", [0]))):
            raise InputError(f"the mean's result has {values.shape[1]} columns, unlike y")
        return values

    def _check_learnt(self) -> None:
        super()._check_learnt()

        def checked(name: str, *shape: int | None) -> Floats:
            return saved_array(getattr(self, name), name, shape).astype(np.float64)

        self.X_train_, self.y_mean_ = (
            checked("X_train_", None, self.n_features_in_),
            checked("y_mean_", None),
        )
        rows, outputs = len(self.X_train_), len(self.y_mean_)
        shape = (rows, outputs) if outputs > 1 else (rows,)
        self.y_train_, self.alpha_ = checked("y_train_", *shape), checked("alpha_", *shape)
        self.y_scale_, self.noise_ = checked("y_scale_", outputs), checked("noise_", rows)
        real(self.jitter_, "jitter_", 0)
        if not isinstance(self.kernel_, Kernel):
            raise InputError("kernel_ must be a kernel")
        self.kernel_.check(self.n_features_in_)
        self._prior_means(self.mean_, self.X_train_[:1])


def _dense(features: Features) -> Floats:
    return dense_rows(features, "a Gaussian process")


def _noise(alpha: Any, rows: int) -> Floats:
    values = as_array(alpha, "alpha")
    if values.shape not in ((), (1,), (rows,)):
        raise InputError(f"alpha must be a number or have shape ({rows},), got {values.shape}")
    noise = as_floats(np.broadcast_to(values, rows), "alpha").astype(np.float64)
    if noise.min() < 0:
        raise InputError(f"alpha is a variance, and must not be negative, got {noise.min()}")
    return noise


def _squeezed(values: Floats) -> Floats:
    return values[..., 0] if values.shape[-1] == 1 else values
