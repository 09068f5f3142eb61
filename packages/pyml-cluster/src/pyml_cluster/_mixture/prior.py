"""The normal-inverse-Wishart distribution from which clusters are drawn, and its estimation."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyml_cluster._distances.tiles import Floats
from pyml_cluster._mixture.moments import Moments

_LEAST_VARIANCE = 1e-10  # beside the standardised columns' 1
_FIRMER = 2, 8, 32  # multiples of the least degrees of freedom


@dataclass(frozen=True, eq=False)
class Prior:
    """Rows join clusters as in the Chinese restaurant process, with this `concentration`.

    A cluster's covariance is inverse-Wishart, with the expectation `covariance` and `freedom`
    degrees of freedom. Its mean is normal about `mean`, with that covariance over `precision`.
    """

    concentration: float
    mean: Floats
    precision: float
    covariance: Floats
    freedom: float

    @cached_property
    def scale(self) -> Floats:
        return self.covariance * (self.freedom - len(self.mean) - 1)

    @cached_property
    def log_scale(self) -> float:
        return float(log_determinants(self.scale))

    def updated(self, moments: Moments) -> tuple[Floats, Floats]:
        """Return each cluster's posterior mean and scale matrix."""
        own = Moments(np.array([self.precision]), self.mean[np.newaxis], self.scale[np.newaxis])
        return own.joined(moments)[1:]

    def evidence(self, moments: Moments) -> Floats:
        """Return each cluster's term in the log probability of the rows and their partition."""
        return self.evidence_from(moments.sizes, log_determinants(self.updated(moments)[1]))

    def evidence_from(self, sizes: Floats, log_scales: Floats) -> Floats:
        """Return `evidence`, given the log determinants of the posterior scale matrices."""
        from scipy.special import gammaln

        columns = len(self.mean)
        halves = (self.freedom - np.arange(columns)) / 2
        gammas = gammaln(halves + sizes[:, np.newaxis] / 2).sum(axis=1) - gammaln(halves).sum()
        volumes = self.freedom * self.log_scale - (self.freedom + sizes) * log_scales
        volumes -= columns * (np.log1p(sizes / self.precision) + sizes * math.log(math.pi))
        return np.asarray(gammas + volumes / 2 + gammaln(sizes) + math.log(self.concentration))


@dataclass(frozen=True, eq=False)
class PriorWishes:
    """What the user has fixed of a prior. `spread` is the covariance of the clusters' means."""

    concentration: float
    mean: Floats
    spread: Floats
    covariance: Floats | None
    freedom: float | None

    def fitted(self, moments: Moments) -> tuple[Prior, float]:
        """Return the prior that suits these clusters best, and their evidence under it.

        Clusters are expected to be like their pooled covariance, more or less firmly, or tighter.
        """
        columns = len(self.mean)
        expected, shrinkings = self.covariance, [1.0]
        if expected is None:
            spare = moments.sizes.sum() - len(moments.sizes)
            pooled = moments.scatters.sum(axis=0) / max(spare, 1)
            doubt = columns / (spare + columns)  # too few rows say little of correlations
            expected = (1 - doubt) * pooled + np.diag(doubt * pooled.diagonal() + _LEAST_VARIANCE)
            shrinkings = [1.0, 0.1, 0.01]
        freedoms = [columns + 2.0, *(times * (columns + 1.0) for times in _FIRMER)]
        freedoms = freedoms if self.freedom is None else [self.freedom]
        precision = columns / float(np.linalg.solve(expected, self.spread).trace())
        options = [(1.0, freedom) for freedom in freedoms[1:]]
        options += [(shrinking, freedoms[0]) for shrinking in shrinkings]
        priors = [
            Prior(self.concentration, self.mean, precision * share, expected * share, freedom)
            for share, freedom in options
        ]
        judged = ((prior, float(prior.evidence(moments).sum())) for prior in priors)
        return max(judged, key=lambda pair: pair[1])

    def loosened(self, prior: Prior) -> Prior:
        """Return a fitted prior that does not insist on the covariance it has come to expect."""
        loose = min(prior.freedom, _FIRMER[0] * (len(self.mean) + 1))
        return replace(prior, freedom=float(loose)) if self.freedom is None else prior


def log_determinants(matrices: Floats) -> Any:
    return np.linalg.slogdet(matrices)[1]
