"""Clusters from the reachability plot (Ankerst, Breunig, Kriegel and Sander 1999)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyml_cluster._distances.expansion import Visits
from pyml_cluster._distances.tiles import Floats

Labels = NDArray[np.int64]


@dataclass
class _Descent:
    """A steep way down into a valley, and the highest point that the plot has reached since."""

    start: int
    end: int
    highest: float = 0.0


def threshold_labels(order: Labels, reach: Floats, cores: Floats, eps: float) -> Labels:
    """Return DBSCAN's clusters: a row that is out of reach opens one if it is a core row."""
    limit = min(eps, np.finfo(np.float64).max)
    is_far, is_core = reach > limit, cores <= limit
    labels = np.empty(len(order), np.int64)
    labels[order] = np.cumsum((is_far & is_core)[order]) - 1
    labels[is_far & ~is_core] = -1
    return labels


def leaf_labels(order: Labels, valleys: Labels) -> Labels:
    """Label the rows of the valleys that hold no other."""
    labels, used, free_from = np.full(len(order), -1), 0, 0
    for start, end in valleys.tolist():
        if start >= free_from:
            labels[order[start : end + 1]] = used
            used, free_from = used + 1, end + 1
    return labels


def steep_valleys(
    visits: Visits, xi: float, min_samples: int, smallest: int, corrects: bool
) -> Labels:
    """Return the first and last place of each valley whose sides are steeper than `xi`.

    Inner valleys come before those around them. If it `corrects`, a valley may not end with a row
    that was reached from outside it (Schubert and Gertz 2018).
    """
    heights, factor = np.append(visits.reach[visits.order], np.inf), 1 - xi
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = heights[:-1] / heights[1:]
        falls, rises = (ratios >= np.divide(1, factor)).tolist(), (ratios <= factor).tolist()
    turns_up, turns_down, plot = (ratios < 1).tolist(), (ratios > 1).tolist(), heights.tolist()
    places = np.append(np.argsort(visits.order), -1)
    origins = places[visits.predecessor[visits.order]].tolist()
    descents: list[_Descent] = []
    valleys, resume = [], 0
    for start in np.flatnonzero(np.logical_or(falls, rises)).tolist():
        if start < resume:
            continue
        highest = max(plot[resume : start + 1])
        descents = [each for each in descents if np.inf > highest <= plot[each.start] * factor]
        for each in descents:
            each.highest = max(each.highest, highest)
        if falls[start]:
            end = _end_of_slope(falls, turns_up, start, min_samples)
            descents.append(_Descent(start, end))
        else:
            end = _end_of_slope(rises, turns_down, start, min_samples)
            for descent in reversed(descents):
                if plot[end + 1] * factor < descent.highest:
                    continue
                first, last = _levelled(plot, descent, start, end, factor)
                while corrects and last >= start and plot[first] <= plot[last]:
                    if origins[last] >= first:
                        break
                    last -= 1
                if last >= start and last - first + 1 >= smallest:
                    valleys.append((first, last))
        resume = end + 1
    return np.array(valleys, np.int64).reshape(-1, 2)


def _end_of_slope(is_steep: list[bool], turns: list[bool], start: int, patience: int) -> int:
    """Return a slope's last steep place, before it turns or is flat for more than `patience`."""
    end = start
    for place in range(start + 1, len(is_steep)):
        if is_steep[place]:
            end = place
        elif turns[place] or place - end > patience:
            break
    return end


def _levelled(
    plot: list[float], descent: _Descent, rise: int, last: int, factor: float
) -> tuple[int, int]:
    """Return a valley's ends, with its much higher side cut down to the other."""
    first, left, right = descent.start, plot[descent.start], plot[last + 1]
    if left * factor >= right:
        while first < descent.end and plot[first + 1] > right:
            first += 1
    elif right * factor >= left:
        while last > rise and plot[last - 1] > left:
            last -= 1
    return first, last
