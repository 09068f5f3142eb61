"""The pseudo-likelihood of a restricted machine with one binary visible chunk."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.features import Features
from pyml_bp.boltzmann._machine import Machine
from pyml_bp.boltzmann._tables import Table
from pyml_bp.boltzmann.chunks import Gaussian, Sigmoid

_BLOCK_CELLS = 2**18
_FEWEST_ROWS = 64  # each block takes a pass over the weights


def pseudo_likelihood(machine: Machine, table: Table, flipped: NDArray[Any]) -> NDArray[np.float64]:
    """Return each row's estimate from one unit, which without gaps is the one in `flipped`.

    A flip moves the hidden activations by one row of weights, so one product serves both states.
    """
    (hidden,), features = machine._wiring.hidden, table.features
    if not isinstance(hidden, Sigmoid | Gaussian):
        raise InputError(f"{hidden!r} has no energy, so its machine has no pseudo-likelihood")
    weights, bias = machine.weights["visible-hidden"], machine.weights["visible.bias"][0]
    (rows, columns), sparse = features.shape, features.sparse
    size = max(_FEWEST_ROWS, _BLOCK_CELLS // max(hidden.size, columns * (sparse is None)))
    scores = np.empty(rows)
    for start in range(0, rows, size):
        own = slice(start, start + size)
        block = features.block(own.start, own.stop) if sparse is None else sparse[own]
        units, counts = flipped[own], columns
        if table.has_gaps:
            block, gaps = _without_gaps(block)
            units, counts = _among_present(units, columns, *gaps)
        sign = 1 - 2 * np.asarray(block[np.arange(len(units)), units], weights.dtype).ravel()
        before = machine._activation({"visible": Table(Features(block))}, hidden)
        change = sign[:, np.newaxis] * weights[units]
        if isinstance(hidden, Gaussian):
            gains = change * (before + change / 2)
        else:
            gains = _softplus(before + change) - _softplus(before)
        gain = sign * bias[units] + gains.sum(axis=1, dtype=np.float64)
        scores[own] = -counts * _softplus(gain)
    return scores


def _softplus(x: NDArray[Any]) -> Any:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))  # faster than logaddexp


def _without_gaps(block: Any) -> tuple[Any, tuple[NDArray[Any], ...]]:
    """Return a copy with zeros, which send nothing, and the gaps' rows and columns, in order."""
    if isinstance(block, np.ndarray):
        return np.nan_to_num(block), np.nonzero(np.isnan(block))
    block = block.sorted_indices()
    places = np.flatnonzero(np.isnan(block.data))
    block.data[places] = 0
    return block, (np.searchsorted(block.indptr, places, "right") - 1, block.indices[places])


def _among_present(
    units: NDArray[Any], columns: int, gap_rows: NDArray[Any], gap_columns: NDArray[Any]
) -> tuple[Any, Any]:
    """Return the unit that lies as far along each row's present ones, and the number of those."""
    counts = columns - np.bincount(gap_rows, minlength=len(units))
    ranks = ((units + 0.5) / columns * counts).astype(np.intp)
    present_before = gap_columns - np.arange(len(gap_rows)) + np.searchsorted(gap_rows, gap_rows)
    skipped = np.bincount(gap_rows[present_before <= ranks[gap_rows]], minlength=len(units))
    return np.minimum(ranks + skipped, columns - 1), counts
