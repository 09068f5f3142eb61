"""Scores for choosing among the features of documents. A document is an iterable of features."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError
from pyml_array.memory import require_memory
from pyml_array.parameters import real
from pyml_array.targets import coded
from pyml_data._metrics.inputs import labels_of

Extractor = Callable[[Any], Iterable[Hashable]]


def count_features(documents: Iterable[Any], features: Extractor | None = None) -> Counter[Any]:
    """Return how often each feature occurs. `features(document)` may extract them, as `str.split`.

    >>> count_features(["hello world", "our world"], str.split)
    Counter({'world': 2, 'hello': 1, 'our': 1})
    """
    return Counter(chain.from_iterable(_extracted(documents, features)))


def feature_llrs(
    documents: Iterable[Any],
    labels: Any,
    features: Extractor | None = None,
    *,
    smoothing: float = 0.0,
) -> dict[Any, float]:
    """Return each feature's log-likelihood ratio: the G statistic of its presence by class.

    Args:
        documents: Each counts once for a feature, however often that occurs in it.
        labels: The class of each document.
        features: Extracts a document's features.
        smoothing: Is added to each count of documents with and without the feature.
    """
    from scipy.special import rel_entr

    smoothing = real(smoothing, "smoothing", 0)
    sets = (dict.fromkeys(found).keys() for found in _extracted(documents, features))
    names, present, sizes = _counts_by_class(sets, labels)
    cells = np.stack([present, sizes - present]) + smoothing
    shares = (sizes + 2 * smoothing) / (sizes + 2 * smoothing).sum()
    ratios = 2 * rel_entr(cells, cells.sum(axis=2, keepdims=True) * shares).sum(axis=(0, 2))
    return dict(zip(names, np.maximum(ratios, 0).tolist(), strict=True))


def feature_disambiguities(
    documents: Iterable[Any], labels: Any, features: Extractor | None = None
) -> dict[Any, float]:
    """Return the largest share of each feature's occurrences that falls into one class.

    >>> feature_disambiguities([["a", "b"], ["b"]], ["x", "y"])
    {'a': 1.0, 'b': 0.5}
    """
    names, counts, _ = _counts_by_class(_extracted(documents, features), labels)
    return dict(zip(names, (counts.max(axis=1) / counts.sum(axis=1)).tolist(), strict=True))


def _extracted(documents: Iterable[Any], features: Extractor | None) -> Iterator[tuple[Any, ...]]:
    for row, document in enumerate(documents):
        try:
            found = document if features is None else features(document)
            if isinstance(found, str):
                raise TypeError("its letters would be counted")
            listed = tuple(found)
            hash(listed)
        except TypeError as error:
            raise InputError(
                f"document {row} is {document!r:.60}, which is no list of features ({error}). "
                "For texts, pass features=str.split"
            ) from error
        yield listed


def _counts_by_class(
    documents: Iterable[Iterable[Hashable]], labels: Any
) -> tuple[list[Any], NDArray[np.float64], NDArray[np.intp]]:
    """Return the features, their counts with a column for each class, and the classes' sizes."""
    labels = labels_of(labels, "labels")
    if labels.ndim != 1:
        raise InputError(f"labels must hold one class for each document, got shape {labels.shape}")
    classes, codes = coded(labels)
    counters: list[Counter[Any]] = [Counter() for _ in classes]
    seen = 0
    for seen, found in enumerate(documents, start=1):
        if seen > len(codes):
            raise InputError(f"there are more documents than the {len(codes):,} labels")
        counters[codes[seen - 1]].update(found)
    if seen < len(codes):
        raise InputError(f"there are {len(codes):,} labels, but only {seen:,} documents")
    names = list(dict.fromkeys(name for counter in counters for name in counter))
    job = f"scoring {len(names):,} features in {len(classes):,} classes"
    require_memory(56 * len(names) * len(classes), job, "Drop the rarest features first.")
    row = {name: index for index, name in enumerate(names)}
    counts = np.zeros((len(names), len(classes)))
    for column, counter in enumerate(counters):
        counts[[row[name] for name in counter], column] = list(counter.values())
    return names, counts, np.bincount(codes)
