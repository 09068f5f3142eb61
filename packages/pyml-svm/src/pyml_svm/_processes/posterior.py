"""Means, variances, covariances and samples at new rows, in the kernel's own units."""

from typing import NamedTuple

import numpy as np

from pyml_array.memory import require_memory
from pyml_array.threads import interruptible, parallel_for
from pyml_svm._gram.points import Floats
from pyml_svm._processes.blas import pivoted_cholesky
from pyml_svm._processes.factor import whiten
from pyml_svm.kernels import Kernel
from pyml_svm.kernels._base import row_blocks

_QUERIES = 256  # in a block


class Evidence(NamedTuple):
    """`lower` is needed only for more than the means."""

    rows: Floats
    weights: Floats
    lower: Floats | None


def with_variances(
    kernel: Kernel, evidence: Evidence | None, rows: Floats, are_wanted: bool
) -> tuple[Floats, Floats]:
    """Return the means, with a column per output, and the variances, or zeros if not wanted."""
    means = np.zeros((len(rows), evidence.weights.shape[1] if evidence else 1))
    variances = np.zeros(len(rows)) + (kernel.variances(rows) if are_wanted else 0)

    def run(index: int) -> None:
        assert evidence is not None
        own = slice(index * _QUERIES, (index + 1) * _QUERIES)
        explained = _explained(kernel, evidence, rows[own], means[own])
        variances[own] -= np.einsum("ij,ij->i", explained, explained)

    parallel_for(-(-len(rows) // _QUERIES) if evidence else 0, run)
    return means, variances.clip(0)


def with_covariances(
    kernel: Kernel, evidence: Evidence | None, rows: Floats, outputs: int
) -> tuple[Floats, Floats]:
    """Return the means, and the covariance matrix."""
    count, seen = len(rows), len(evidence.rows) if evidence else 0
    size = 8 * count * ((4 + outputs) * count + seen)
    require_memory(size, f"the covariance of {count:,} rows", "Ask for fewer rows at a time.")
    means, explained = np.zeros((count, outputs)), np.empty((count, seen))
    covariances = np.array(kernel.values(rows, rows, True))
    blocks = [slice(top, top + _QUERIES) for top in range(0, count if evidence else 0, _QUERIES)]

    def explain(index: int) -> None:
        assert evidence is not None
        own = blocks[index]
        explained[own] = _explained(kernel, evidence, rows[own], means[own])

    def subtract(index: int) -> None:
        own = blocks[index]
        covariances[own, own.start :] -= explained[own] @ explained[own.start :].T

    parallel_for(len(blocks), explain)
    parallel_for(len(blocks), subtract)
    return means, np.triu(covariances) + np.triu(covariances, 1).T


def _explained(kernel: Kernel, evidence: Evidence, rows: Floats, means: Floats) -> Floats:
    """Add to `means`. Return rows whose products the evidence takes off the prior's covariance."""
    seen, weights, lower = evidence
    kept = np.empty((len(rows), 0 if lower is None else len(seen)), order="F")
    for own in row_blocks(0, len(seen), len(rows)):
        values = kernel.values(seen[own], rows, False)
        means += values.T @ weights[own]
        if lower is not None:
            kept.T[own] = values
    return kept if lower is None else whiten(lower, kept)


def drawn(covariances: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return columns with a mean of 0 and these covariances, which may well be singular."""
    lower, order = interruptible(lambda: pivoted_cholesky(np.array(covariances.T, order="F")))
    draws = np.empty((len(lower), count))
    draws[order] = lower @ rng.standard_normal((lower.shape[1], count))
    return draws
