"""Recognising a row that has been seen before."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyml_array.schema import Column

Fingerprints = NDArray[np.uint64]

_SAMPLE_SIZE = 1024


def fingerprints(columns: Sequence[Column]) -> Fingerprints:
    """Return a hash of each row, which is the same for equal rows of any two tables."""
    hashes = np.zeros(len(columns[0].values), np.uint64)
    for column in columns:
        hashes += _cell_bits(column) + np.uint64(0x9E3779B97F4A7C15)
        # splitmix64's finaliser
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return hashes


def sample_of(hashes: Fingerprints) -> Fingerprints:
    """Keep the smallest hashes: a bounded sample that another table can be compared with."""
    return np.unique(hashes)[:_SAMPLE_SIZE].copy()


def share_seen(hashes: Fingerprints, sample: Fingerprints) -> float:
    """Estimate the share of rows that also occur in the table that `sample` was taken from."""
    comparable = hashes if len(sample) < _SAMPLE_SIZE else hashes[hashes <= sample[-1]]
    return float(np.isin(comparable, sample).mean()) if len(comparable) else 0.0


def _cell_bits(column: Column) -> Fingerprints:
    bits = np.full(len(column.values), 1, np.uint64)
    values = column.values[column.present]
    if column.kind == "category":
        texts = (str(label).encode(errors="replace") for label in column.labels)
        digests = b"".join(hashlib.blake2b(text, digest_size=8).digest() for text in texts)
        bits[column.present] = np.frombuffer(digests, "<u8")[values.astype(np.intp)]
    else:
        bits[column.present] = (values + 0.0).view(np.uint64)  # adding turns -0.0 into 0.0
    return bits
