"""Sliding windows over a stream, and the correlations within them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyml_ts._series import Floats


def slide(state: dict[str, Floats], rows: Floats) -> Floats:
    """Push `rows` through the state's "window".

    Returns the window as it was, and then after each row, each with shape (columns, length).
    """
    length = len(state["window"])
    joined = np.concatenate([state["window"], rows])
    state["window"] = joined[-length:].copy()
    return sliding_window_view(joined, length, axis=0)


def unit_length(vectors: Floats) -> Floats:
    """Scale along the last axis to length 1. Zeros stay zeros."""
    largest = np.abs(vectors).max(axis=-1, keepdims=True)
    scaled = np.divide(vectors, np.where(largest > 0, largest, 1), order="C")
    return np.asarray(scaled / np.sqrt(np.maximum((scaled * scaled).sum(-1, keepdims=True), 1)))


def strengths(windows: Floats) -> Floats:
    """Return each window's absolute correlations. A constant column has none with the others."""
    centred = np.subtract(windows, windows[..., :1], order="C")  # leaves a constant exactly 0
    centred -= centred.mean(axis=-1, keepdims=True)
    unit = unit_length(centred)
    absolute = np.minimum(np.abs(unit @ unit.mT), 1)
    own = np.arange(windows.shape[-2])
    absolute[..., own, own] = 1
    return np.asarray(absolute)
