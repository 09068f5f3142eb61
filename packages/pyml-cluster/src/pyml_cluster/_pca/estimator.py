"""Principal component analysis."""

import numbers
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array.checks import saved_array
from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.parameters import choice, flag, generator, real, whole
from pyml_array.registry import register
from pyml_cluster._algebra.products import Floats, centred_product, product
from pyml_cluster._bases import NumberedColumns
from pyml_cluster._inputs import unchecked_rows
from pyml_cluster._pca.axes import (
    DENSE_WIDTH,
    MOST_PASSES,
    SPARSE_WIDTH,
    Iteration,
    direct_axes,
    squares_left_out,
    truncated_axes,
)
from pyml_cluster._pca.centring import Centred, Shifted, Tall
from pyml_cluster._pca.counts import count_for_share, likeliest_count

_SOLVERS = "auto", "full", "covariance_eigh", "arpack", "randomized"
_TOLERANCE = 1e-8  # of the axes; the variances' error is about its square
_NO_VARIANCE = 1e-26  # beside the first component's


@register("cluster.PCA")
class PCA(NumberedColumns):
    """Principal components of dense or sparse data, as in scikit-learn.

    Args:
        n_components: A count; a share of the variance to reach, between 0 and 1; "mle" for
            Minka's estimate; or None for all.
        standardize: Analyse correlations, not covariances: each column gets a variance of 1.
        ddof: Variances divide by the number of rows less this.
        whiten: Give the scores a variance of 1. A component with no variance scores 0.
        svd_solver: "full" and "covariance_eigh" multiply all pairs of columns, or of rows if
            those are fewer. "arpack" iterates towards the wanted components alone, until `tol`.
            "auto" takes the quicker of the two. "randomized" stops after `iterated_power` further
            passes, and is the only one that approximates.
        tol: The relative residual at which iterating stops. 0 means 1e-8.
        n_oversamples: How many more directions than components "randomized" iterates on.
        copy: Has no effect, since X is never changed.
        random_state: Seeds the start of the iteration. None is taken as 0.

    Attributes:
        components_: A unit row for each component. Its entry of largest magnitude is positive.
        explained_variance_: The eigenvalues, largest first.
        explained_variance_ratio_: Their shares of the whole variance.
        noise_variance_: The mean of the eigenvalues left out.
        rounding_variance_: For each component, what the rounding of X's values could give it. One
            with no more than that counts as having no variance.
        mean_: Each column's mean.
        scale_: What each column is divided by; 1 without `standardize`.

    >>> PCA(1).fit([[0, 0], [3, 4], [6, 8]]).transform([[9, 12]]).round(6)
    array([[10.]])
    """

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        standardize: bool = False,
        ddof: int = 1,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        copy: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.standardize = standardize
        self.ddof = ddof
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.copy = copy
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of the rows of `X`."""
        with self._all_or_nothing():
            self._forget()
            features = self._learn_columns(X)
            rows, size = features.shape[0], min(features.shape)
            flag(self.whiten, "whiten")
            divisor = rows - whole(self.ddof, "ddof", 0, 1)
            if not divisor:
                raise InputError("X has 1 sample, and a variance needs at least 2")
            wanted = self._wanted(features.shape)
            iteration = self._iteration(features, wanted)
            truncated = self._is_truncated(features, wanted)
            if not truncated:
                job = f"Finding components from a {size:,} by {size:,} matrix"
                axes = features.shape[1] * (wanted if isinstance(wanted, int) else size)
                require_memory(40 * size**2 + 24 * axes, job, "Set n_components to a small count.")
            is_tall = not truncated and features.sparse is None and rows >= features.shape[1]
            table = Tall(features) if is_tall else Shifted(features)
            if flag(self.standardize, "standardize"):
                table.standardize(divisor)
            if truncated and isinstance(wanted, int):
                self._keep(table, *truncated_axes(table, wanted, iteration), divisor)
            else:
                self._keep(table, *direct_axes(table, wanted, iteration), divisor)
        return self

    def transform(self, X: Any) -> Any:
        """Return each row's scores on the components."""
        return self._output(self._scores(self._known_columns(X)), X)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit, and return the scores of the same rows."""
        return self.fit(X).transform(X)

    def inverse_transform(self, X: Any) -> Floats:
        """Return the rows that have the scores `X` and lie in the components' space."""
        scores = self._read_scores(X)
        lengths = np.sqrt(self.explained_variance_)[:, np.newaxis] if self.whiten else 1
        rows = product(scores, self.components_ * lengths * self.scale_)
        rows += self.mean_
        return rows

    def reconstruction_error(self, X: Any) -> Floats:
        """Return each row's squared distance from the components' space, after any scaling."""

        def measure(start: int, block: Floats) -> Floats:
            return squared_residuals((block - self.mean_) / self.scale_, self.components_)

        return np.concatenate(self._known_columns(X).map_blocks(measure))

    def get_covariance(self) -> Floats:
        """Return the covariance of the columns under probabilistic PCA."""
        return self._model_matrix(1)

    def get_precision(self) -> Floats:
        """Return the inverse of `get_covariance()`."""
        self._require_density()
        return self._model_matrix(-1)

    def score_samples(self, X: Any) -> Floats:
        """Return each row's log density under probabilistic PCA."""
        self._require_density()
        variances, left_out = self.explained_variance_, self.n_features_in_ - self.n_components_
        cost: Floats = np.sum(self._projected(self._known_columns(X)) ** 2 / variances, axis=1)
        cost += np.log(2 * np.pi * variances).sum() + 2 * np.log(self.scale_).sum()
        if left_out:
            cost += self.reconstruction_error(X) / self.noise_variance_
            cost += left_out * np.log(2 * np.pi * self.noise_variance_)
        return -cost / 2

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples(X)`."""
        return float(self.score_samples(X).mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _wanted(self, shape: tuple[int, int]) -> int | Callable[[Floats], int]:
        wish = self.n_components
        if wish is None:
            return min(shape)
        if isinstance(wish, str) and wish == "mle":
            if shape[0] < shape[1]:
                raise InputError("n_components='mle' needs at least as many rows as columns")
            return partial(likeliest_count, rows=shape[0])
        if is_share(wish):
            return partial(count_for_share, share=float(wish))
        if whole(wish, "n_components, unless it is a share between 0 and 1,", 1) > min(shape):
            raise InputError(
                f"n_components is {wish}, but X has only {min(shape)}: n_samples={shape[0]} and "
                f"n_features={shape[1]}"
            )
        return int(wish)

    def _iteration(self, features: Features, wanted: object) -> Iteration:
        rng = generator(0 if self.random_state is None else self.random_state)
        tolerance = real(self.tol, "tol", 0) or _TOLERANCE
        power = (
            5 if self.iterated_power == "auto" else whole(self.iterated_power, "iterated_power", 0)
        )
        spare = whole(self.n_oversamples, "n_oversamples", 1)
        if self.svd_solver == "randomized" and isinstance(wanted, int):
            return Iteration(rng, tolerance, power + 1, wanted + spare)
        return Iteration(
            rng, tolerance, MOST_PASSES, DENSE_WIDTH if features.sparse is None else SPARSE_WIDTH
        )

    def _is_truncated(self, features: Features, wanted: object) -> bool:
        solver = choice(self.svd_solver, "svd_solver", _SOLVERS)
        if not isinstance(wanted, int) or solver in ("full", "covariance_eigh"):
            return False
        size, length = sorted(features.shape)
        if features.sparse is not None or solver != "auto":
            return size > 8 * (wanted + 10)
        # A Gram matrix and its eigenvectors take about as long as so many passes over the data.
        direct = size / 200 + min(size, 1000) ** 2 / (22 * length)
        return direct > 12 + wanted

    def _keep(self, table: Centred, squares: Floats, axes: Floats, divisor: int) -> None:
        count, size = axes.shape[1], min(table.shape)
        components = np.array(axes.T, order="C")
        # Of entries that are equal but for rounding, the first decides.
        sizes = np.abs(components)
        leaders = np.argmax(sizes >= (1 - 1e-9) * sizes.max(axis=1, keepdims=True), axis=1)
        components *= np.sign(components[np.arange(count), leaders])[:, np.newaxis]
        self.components_, self.n_components_ = components, count
        self.mean_, self.scale_, self.n_samples_ = table.mean, table.scale, table.shape[0]
        self.singular_values_ = np.sqrt(squares[:count])
        self.explained_variance_ = squares[:count] / divisor
        self.explained_variance_ratio_ = squares[:count] / (table.total or 1)
        self.noise_variance_ = (
            squares_left_out(table, squares, axes) / divisor / max(size - count, 1)
        )
        self.rounding_variance_ = table.rounding_along(axes) / divisor

    def _varies(self) -> NDArray[np.bool_]:
        """Return which components have more variance than rounding could give them."""
        variances = self.explained_variance_
        return variances > np.maximum(self.rounding_variance_, _NO_VARIANCE * variances[0])  # type: ignore[no-any-return]

    def _scores(self, features: Features) -> Floats:
        scores, variances = self._projected(features), self.explained_variance_
        if self.whiten:
            scores /= np.sqrt(np.where(self._varies(), variances, np.inf))
        return np.ascontiguousarray(scores)

    def _projected(self, features: Features) -> Floats:
        require_memory(
            8 * features.shape[0] * self.n_components_, "The result", "Pass fewer rows at a time."
        )
        axes = (self.components_ / self.scale_).T
        if features.sparse is None:
            with np.errstate(invalid="ignore"):
                scores = centred_product(unchecked_rows(features), self.mean_, axes)
            if not np.isfinite(scores[:, 0]).all():
                features.require_finite()
            return scores
        return product(features.whole(), axes) - np.einsum("i,ij->j", self.mean_, axes)  # type: ignore[no-any-return]

    def _require_density(self) -> None:
        self._require_fitted()
        is_whole = self.n_components_ == self.n_features_in_
        least = self.explained_variance_[-1] if is_whole else self.noise_variance_
        if least <= _NO_VARIANCE * self.explained_variance_[0] or not self._varies().all():
            raise InputError(
                "the training rows have no variance in some direction, so the model has no "
                "density. Lower n_components"
            )

    def _model_matrix(self, power: int) -> Floats:
        self._require_fitted()
        require_memory(24 * self.n_features_in_**2, "A covariance matrix", "Use components_.")
        noise = self.noise_variance_**power if self.noise_variance_ else 0.0
        matrix = product(
            self.components_.T * (self.explained_variance_**power - noise), self.components_
        )
        matrix[np.diag_indices_from(matrix)] += noise
        return matrix * np.outer(self.scale_, self.scale_) ** power

    def _check_learnt(self) -> None:
        super()._check_learnt()
        count, columns = whole(self.n_components_, "n_components_", 1), self.n_features_in_
        shapes: dict[str, tuple[int, ...]] = {
            "components_": (count, columns),
            "mean_": (columns,),
            "scale_": (columns,),
            "rounding_variance_": (count,),
        }
        for name in "explained_variance_", "explained_variance_ratio_", "singular_values_":
            shapes[name] = (count,)
        for name, shape in shapes.items():
            setattr(self, name, saved_array(getattr(self, name), name, shape).astype(np.float64))
        real(self.noise_variance_, "noise_variance_", 0)
        whole(self.n_samples_, "n_samples_", 1)
        if self.scale_.min() <= 0 or self.explained_variance_.min() < 0:
            raise InputError("scale_ must be positive, and explained_variance_ not negative")


def is_share(n_components: Any) -> bool:
    """Return whether `n_components` asks for a share of the variance."""
    return isinstance(n_components, numbers.Real) and 0 < float(n_components) < 1


def squared_residuals(rows: Floats, components: Floats) -> Floats:
    """Return each centred row's squared distance from the span of orthonormal `components`."""
    if len(components):
        rows = rows - product(product(rows, components.T), components)
    return np.einsum("ij,ij->i", rows, rows)  # type: ignore[no-any-return]
