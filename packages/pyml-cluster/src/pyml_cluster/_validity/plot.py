"""The silhouette as a picture."""

from typing import TYPE_CHECKING, Any

import numpy as np

from pyml_cluster._validity.partition import Partition
from pyml_cluster._validity.silhouette import silhouettes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STEPS = 2000  # in the outline of one cluster
_MOST_NAMES = 30


def plot_silhouette(
    X: Any, labels: Any, *, metric: Any = "euclidean", ax: "Axes | None" = None, **kwds: Any
) -> "Axes":
    """Draw each cluster's silhouettes in falling order, and their mean. It needs the extra `plot`.

    Rows to the left of zero are nearer to another cluster than to their own.
    """
    import matplotlib.pyplot as plt

    partition = Partition.of(X, labels, metric, **kwds)
    values, sizes = silhouettes(partition), partition.sizes
    ax = plt.subplots(layout="constrained")[1] if ax is None else ax
    tops = partition.bounds[:-1] + np.arange(len(sizes)) * len(values) / (8 * len(sizes))
    for code, own in enumerate(np.split(values[partition.order], partition.bounds[1:-1])):
        edges = np.linspace(0, len(own), min(len(own), _MOST_STEPS) + 1).astype(int)
        falling = np.sort(own)[::-1][np.minimum(edges, len(own) - 1)]
        ax.fill_betweenx(tops[code] + edges, falling, step="post", color=f"C{code}", linewidth=0)
    ax.axvline(values.mean(), color="black", linestyle="--", label=f"mean {values.mean():.2f}")
    named = slice(None, None, -(-len(sizes) // _MOST_NAMES))
    names = [f"{name} ({size:,})" for name, size in zip(partition.names, sizes, strict=True)]
    ax.set_yticks((tops + sizes / 2)[named], names[named], parse_math=False)
    ax.set(xlabel="silhouette", ylabel="cluster (rows)", xlim=(min(-0.1, values.min() - 0.05), 1))
    ax.yaxis.set_inverted(True)
    ax.legend(loc="lower right")
    return ax
