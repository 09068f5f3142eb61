"""The Hessian of the logistic loss, and solving with it as accurately as by a QR decomposition."""

from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve

from pyml_array.memory import require_memory
from pyml_data._linear.dependence import pivoted
from pyml_data._linear.design import EPSILON, Design, Floats
from pyml_data._linear.problem import Cholesky, cholesky, spectrum
from pyml_data._linear.rounding import column_noise

Solver = Callable[[Floats], Floats]
_LEAST_RECIPROCAL_CONDITION = 1e-12  # a step needs few digits
_FLAT = 1e-12  # of a column's length
_MOST_DENSE_TERMS = 64
_MOST_FALL = 0.25


class Curvature:
    """The loss's second derivatives over `total_weight`, plus `ridge` on the diagonal.

    They are for each score of each of `terms`, which are columns or, after them, the intercept.
    `chances` has a row for each score.
    """

    def __init__(
        self,
        design: Design,
        terms: NDArray[np.intp],
        chances: Floats,
        total_weight: float,
        ridge: float,
        has_lasso: bool,
    ) -> None:
        self._design, self._terms, self._has_lasso = design, terms, has_lasso
        self._chances = chances * (chances > EPSILON)  # as those near 1 round to 1
        self._total_weight, self._outputs = total_weight, len(chances)
        self._ridge = np.repeat(ridge * (terms < design.columns), self._outputs)
        self._has_penalty = bool(ridge or has_lasso)
        size = len(self._ridge)
        require_memory(64 * size**2, f"the Hessian of {size:,} coefficients", "Use fewer classes.")
        self._matrix = self._hessian(None)
        self._matrix.flat[:: size + 1] += self._ridge

    @property
    def is_regular(self) -> bool:
        """Whether it clearly curves in each direction."""
        return self._whole is not None

    def solver(self, chosen: NDArray[np.bool_] | None = None) -> Solver:
        """Invert the part for the `chosen` coefficients. Flat directions get no step."""
        factored = self._whole if chosen is None else _factored(self._matrix[chosen][:, chosen])
        if factored is not None:
            return lambda gradient: factored.solve(gradient[:, np.newaxis])[:, 0]
        own: Any = slice(None) if chosen is None else chosen
        root, noise = self.root[:, own], self._noise[own]
        if self._has_lasso:  # it slopes along flat directions, until a coefficient reaches 0
            root = np.vstack([root, np.diag(100 * noise)])
        order, triangle, inverse, _ = pivoted(root / noise, np.empty((len(root), 0)))
        kept = order[: len(inverse)]

        def solve(gradient: Floats) -> Floats:
            step = np.zeros(len(gradient))
            if len(kept):
                factor = triangle[:, : len(kept)], False
                step[kept] = cho_solve(factor, (gradient / noise)[kept], check_finite=False)
            return np.asarray(step / noise)

        return solve

    @cached_property
    def root(self) -> Floats:
        """A table whose product with itself is the Hessian, with the digits which that loses."""
        if self._whole is not None:
            return self._whole.factor * self._whole.scale.T
        terms = len(self._terms)
        gram = np.einsum("jkmk->jm", self._matrix.reshape((terms, self._outputs) * 2))
        vectors, lengths, scale = spectrum(gram)
        straightened = self._hessian(vectors / lengths / scale[:, np.newaxis])
        back = (vectors * lengths).T * scale
        vectors, lengths, scale = spectrum(straightened, 0)
        by_term = ((vectors * lengths).T * scale).reshape(-1, terms, self._outputs)
        root = (back.T @ by_term).reshape(len(by_term), -1)
        return np.vstack([root, np.diag(np.sqrt(self._ridge))[self._ridge > 0]])

    def holds_for(self, step: Floats) -> bool:
        """Return whether, to first order, no probability loses much of itself by this step.

        If a Newton step leaves them positive, they solve the dual problem's constraints, and so
        its promise bounds what is left to gain. Otherwise a far row may be hiding any amount.
        """
        factor = step.reshape(-1, self._outputs)

        def of_block(rows: slice) -> Any:
            moves, chances = self._times(factor, rows).T, self._chances[:, rows]
            mean = (chances * moves).sum(axis=0)
            falls = (chances > 0) & (mean - moves > _MOST_FALL)
            return (falls | (chances < 1) & (mean > _MOST_FALL) if len(moves) == 1 else falls).any()

        return not self._design.sum_blocks(of_block, (1,), len(factor) + self._outputs).any()

    @cached_property
    def _whole(self) -> Cholesky | None:
        return _factored(self._matrix)

    @cached_property
    def _noise(self) -> Floats:
        """How long a column of `root` may be through rounding alone."""
        lengths = np.sqrt(self._matrix.diagonal())
        shares = np.full(self._design.columns + 1, _FLAT)
        if not self._has_penalty:  # then nothing else keeps the input's rounding from being fitted
            offset, squares = self._design.column_moments()
            varied = np.flatnonzero(squares)
            means = (self._design.shift + offset)[varied]
            shares[varied] += column_noise(self._design, varied, means, squares[varied])
        return np.where(lengths > 0, np.repeat(shares[self._terms], self._outputs) * lengths, 1)

    def _hessian(self, basis: Floats | None) -> Floats:
        """Return it for the terms times `basis`, without the ridge."""
        design, terms, outputs = self._design, len(self._terms), self._outputs
        is_sparse = design.is_sparse and terms > _MOST_DENSE_TERMS
        by_kernels = basis is None and (outputs == 1 or is_sparse)
        pairs = self._pairs_by_kernels() if by_kernels else self._pairs_by_blocks(basis)
        if outputs == 1:
            return pairs / self._total_weight
        hessian = pairs.reshape((terms, outputs) * 2) / -self._total_weight
        own = np.einsum("jkmk->jkm", hessian)
        own[:] = 0
        own -= hessian.sum(axis=3)
        # Adding the same to all classes changes no probability, so forbid it if no lasso decides.
        if not self._has_lasso:
            stiffness = np.einsum("jkj->j", own) / outputs**2
            np.einsum("jkjm->jkm", hessian)[:] += stiffness[:, np.newaxis, np.newaxis]
        elif design.is_centred:
            level = np.eye(terms)[-1] if basis is None else basis[-1]
            stiffness = np.outer(level, level) * np.einsum("jkj", own).min() / outputs
            if basis is not None:
                stiffness /= level @ level
            hessian += stiffness[:, np.newaxis, :, np.newaxis]
        return hessian.reshape(terms * outputs, -1)

    def _pairs_by_kernels(self) -> Floats:
        """Return the terms' products, weighted by the chances of each two classes."""
        design, chances, terms = self._design, self._chances, self._terms

        def block(curvatures: Floats) -> Floats:
            weights = curvatures * design.weights if len(design.weights) else curvatures
            return np.asarray(design.gram(weights)[terms][:, terms])

        if self._outputs == 1:
            return block(chances[0] * (1 - chances[0]))
        pairs = np.zeros((len(terms), self._outputs) * 2)
        for k, m in combinations(range(self._outputs), 2):
            pairs[:, k, :, m] = pairs[:, m, :, k] = block(chances[k] * chances[m])
        return pairs

    def _pairs_by_blocks(self, basis: Floats | None) -> Floats:
        weights, size = self._design.weights, len(self._ridge)
        factor = np.eye(len(self._terms)) if basis is None else basis

        def of_block(rows: slice) -> Any:
            chances = self._chances[:, rows].T
            if self._outputs == 1:
                chances = np.sqrt(chances * (1 - chances))
            if len(weights):
                chances = chances * np.sqrt(weights[rows, np.newaxis])
            table = self._times(factor, rows)[..., np.newaxis] * chances[:, np.newaxis]
            table = table.reshape(-1, size)
            return table.T @ table

        return self._design.sum_blocks(of_block, (size, size), size)

    def _times(self, factor: Floats, rows: slice) -> Floats:
        whole = np.zeros((self._design.columns + 1, factor.shape[1]))
        whole[self._terms] = factor
        return np.asarray(self._design.shifted(rows) @ whole[:-1] + whole[-1])


def _factored(matrix: Floats) -> Cholesky | None:
    is_curved = len(matrix) and matrix.diagonal().all()
    return cholesky(matrix, _LEAST_RECIPROCAL_CONDITION) if is_curved else None
