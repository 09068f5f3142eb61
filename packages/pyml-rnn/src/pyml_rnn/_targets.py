"""Checking an estimator's targets against its sequences."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.checks import as_array, match_columns
from pyml_array.sequences import Sequences


def refuse_ragged(y: Any, name: str) -> None:
    """Raise if what should have a row per sequence looks as if it had one per step."""
    rows = y if isinstance(y, list | tuple) else ()
    if len({len(x) for x in rows if isinstance(x, list | tuple) or np.ndim(x)}) > 1:
        raise InputError(f"{name} is ragged. For a target at each step, set per_step=True")


def step_targets(
    y: Any, sequences: Sequences, name: str, check: Callable[[Any, int, str], NDArray[Any]]
) -> NDArray[Any]:
    """Return `check` of the targets of all steps, one sequence after the other."""
    samples = y if isinstance(y, list | tuple) else as_array(y, name)
    count = len(samples) if getattr(samples, "ndim", 1) else 0
    if count != len(sequences):
        raise InputError(f"{name} has {count:,} samples, but {sequences.name} {len(sequences):,}")
    columns, parts = list(getattr(samples[0], "columns", ())), list[NDArray[Any]]()
    for index, (sample, length) in enumerate(zip(samples, sequences.lengths.tolist(), strict=True)):
        own = f"{name}, sample {index},"
        part = as_array(sample, own)
        if part.dtype.kind == "U" and isinstance(sample, list | tuple):
            part = np.array(sample, object)  # or a missing label would become the text "nan"
        if columns and hasattr(sample, "columns"):
            part = part[:, match_columns(columns, list(sample.columns))]
        parts.append(part)
        if part.shape != (wanted := (length, *parts[0].shape[1:])):
            raise InputError(f"{own} must have shape {wanted}, got {part.shape}")
    is_mixed = len({part.dtype.kind in "US" for part in parts}) > 1
    flat = np.concatenate(parts, dtype=object if is_mixed else None)
    try:
        return check(flat, len(flat), name)
    except InputError:
        for index, part in enumerate(parts):
            check(part, len(part), f"{name}, sample {index},")
        raise
