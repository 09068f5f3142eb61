"""The scree plot."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_array.errors import InputError
from pyml_cluster._pca.estimator import PCA

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BARS = 60  # more would blur, so they are drawn as one area


def plot_scree(pca: Any, *, cumulative: bool = True, ax: "Axes | None" = None) -> "Axes":
    """Draw each component's share of the variance, and their running sum. It needs `plot`."""
    import matplotlib.pyplot as plt
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    if isinstance(pca, PCA):
        pca._require_fitted()
    if not hasattr(pca, "explained_variance_ratio_"):
        raise InputError(f"pca must be a fitted PCA, got {type(pca).__name__}")
    shares = pca.explained_variance_ratio_
    numbers, are_few = np.arange(1, len(shares) + 1), len(shares) <= _MOST_BARS
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    if are_few:
        ax.bar(numbers, shares, label="each")
    else:
        ax.stairs(shares, np.arange(len(shares) + 1) + 0.5, fill=True, label="each")
    if cumulative:
        marker = "o" if are_few else ""
        ax.plot(numbers, np.cumsum(shares), color="C1", marker=marker, ms=4, label="cumulative")
        ax.legend(loc="center right")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set(xlabel="component", ylabel="share of variance", xlim=(0.4, len(shares) + 0.6))
    return ax
