"""The reachability plot."""

from typing import TYPE_CHECKING

import numpy as np

from pyml_array.errors import InputError
from pyml_cluster._optics.estimator import OPTICS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9")  # C7 is as grey as noise


def plot_reachability(
    model: OPTICS, *, eps: float | None = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw each row's reachability in the model's order. It needs the extra `plot`.

    Clusters have colours and noise is grey. With `eps`, they are the clusters below that height.
    An infinite reachability runs to the top.
    """
    import matplotlib.pyplot as plt

    if not isinstance(model, OPTICS):
        raise InputError(f"model must be a fitted OPTICS, got a {type(model).__name__}")
    model._require_fitted()
    labels = (model.labels_ if eps is None else model.labels_at(eps))[model.ordering_]
    if eps is None and model.cluster_method == "dbscan":
        eps = model.max_eps if model.eps is None else model.eps
    heights = model.reachability_[model.ordering_]
    shown = np.append(heights, eps or 0)
    top = 1.05 * shown[np.isfinite(shown)].max(initial=0) or 1.0
    ax = plt.subplots(figsize=(8, 3.5), layout="constrained")[1] if ax is None else ax
    shades = np.where(labels < 0, -1, labels % len(_COLOURS))
    for shade in np.unique(shades):
        own = np.where(shades == shade, np.minimum(heights, top), 0)
        colour = _COLOURS[shade] if shade >= 0 else "0.75"
        ax.fill_between(np.arange(len(own) + 1), np.append(own, 0), step="post", color=colour, lw=0)
    if eps is not None and eps < np.inf:
        ax.axhline(eps, color="0.2", linestyle="--", linewidth=1)
    ax.set(
        xlim=(0, len(heights)), ylim=(0, top), xlabel="place in the order", ylabel="reachability"
    )
    return ax
