"""The matrix to be factorised: checked, measured, and compared with a pair of factors."""

import math
from typing import Any

import numpy as np

from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.memory import require_memory
from pyml_array.threads import parallel_for
from pyml_cluster._algebra.products import Floats, padded, product, stored_arrays
from pyml_cluster._algebra.scatter import gram
from pyml_cluster._inputs import nonnegative_table
from pyml_cluster._nmf.kernels import FLOOR, sparse_ratios
from pyml_cluster._nmf.sides import Side, side_of

IS_KL = {"frobenius": False, "kullback-leibler": True, 2: False, 1: True}  # by `beta_loss`
_BLOCK_CELLS = 2**17
_CANCELLED = 1e-10  # of the squares; a smaller difference of them is measured cell by cell
_MOST_VISITED_CELLS = 2**30


class Data:
    """Solvers see X divided by `unit` squared, which is at most 1, and factors divided by `unit`.

    Attributes:
        unit: A power of two, so that dividing by it rounds nothing.
        total: The sum of the scaled entries.
    """

    def __init__(self, features: Features, largest_unit: float = math.inf) -> None:
        self.table, self.shape = nonnegative_table(features), features.shape
        self.is_sparse = features.sparse is not None
        self.values = self.table.data if self.is_sparse else self.table
        peak = float(self.values.max(initial=0))
        if peak > 1e150 or 0 < peak < 1e-150:
            raise InputError(f"X's largest value, {peak:g}, can't be squared. Scale the data")
        self.unit = min(2.0 ** math.ceil(math.frexp(peak)[1] / 2), largest_unit)
        self.total = float(self.values.sum(dtype=float)) / self.unit**2

    def side(self, axis: int, count: int, dtype: Any) -> Side:
        """Return the side of W (axis 0) or of H (axis 1)."""
        job = f"NMF with {count:,} components"
        require_memory(64 * count * (sum(self.shape) + 8 * count), job, "Lower n_components.")
        return side_of(self.table.T if axis else self.table, self.unit**-2, count, dtype)

    def block_rows(self, count: int) -> int:
        """Return how many rows to take at once. Fewer would spend longer on copying H."""
        return max(4 * count, _BLOCK_CELLS // self.shape[1])

    def error(self, W: Floats, H: Floats, is_kl: bool) -> float:
        """Return the root of twice the cost of unscaled factors. It is computed in float64."""
        cost = (self._sparse_cost if self.is_sparse else self._dense_cost)(W, H, is_kl)
        return math.sqrt(2 * max(cost, 0))

    def _dense_cost(self, W: Floats, H: Floats, is_kl: bool) -> float:
        starts = range(0, len(W), self.block_rows(len(H)))
        costs = np.zeros(len(starts))

        def measure(index: int) -> None:
            rows = slice(starts[index], starts[index] + starts.step)
            model, values = product(W[rows], H), self.table[rows]
            values = values.toarray() if self.is_sparse else values
            if is_kl:
                costs[index] = model.sum() - values.sum(dtype=float)
                ratios = values / np.maximum(model, FLOOR * self.unit**2, out=model)
                costs[index] += _weighted_logs(values, ratios)
            else:
                model -= values
                costs[index] = np.einsum("ij,ij", model, model) / 2

        parallel_for(len(starts), measure)
        return float(costs.sum())

    def _sparse_cost(self, W: Floats, H: Floats, is_kl: bool) -> float:
        table, scale = self.table, self.unit**2
        if is_kl:
            ratios, stored = np.empty(table.nnz), (*stored_arrays(table)[:2], table.data / scale)
            sparse_ratios(stored, padded(W / self.unit), padded(H.T / self.unit), ratios, 0)
            modelled = float(np.sum(W.sum(axis=0) * H.sum(axis=1)))
            return _weighted_logs(table.data, ratios) + modelled - self.total * scale
        squares = np.square(table.data).sum() + np.sum(gram(W) * gram(H.T))
        cost = float(squares / 2 - np.sum(product(table, H.T) * W))
        is_rounding = cost < _CANCELLED * squares and math.prod(self.shape) <= _MOST_VISITED_CELLS
        return self._dense_cost(W, H, is_kl) if is_rounding else cost


def _weighted_logs(values: Floats, ratios: Floats) -> float:
    np.log(np.maximum(ratios, FLOOR, out=ratios), out=ratios)
    return float(np.multiply(ratios, values, out=ratios).sum())
