"""Which of the terms that documents hold make the vocabulary."""

import math
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np

from pyml_array import InputError
from pyml_array.errors import counted
from pyml_array.parameters import real, whole
from pyml_nlp._text.corpus import Census
from pyml_nlp._text.spans import Indices


class Limits:
    """The checked `min_df`, `max_df` and `max_features` of a `BagOfWords`."""

    def __init__(self, min_df: object, max_df: object, max_features: object) -> None:
        self._least, self._most = _amount(min_df, "min_df"), _amount(max_df, "max_df")
        self._size = None if max_features is None else whole(max_features, "max_features", 1)
        has_floor = isinstance(self._least, float) or self._least > 1
        has_ceiling = isinstance(self._most, int) or self._most < 1
        self.apply = has_floor or has_ceiling or self._size is not None

    def select(self, census: Census, by_documents: bool) -> tuple[list[Any], Indices]:
        """Return the terms that stay, in order, and their numbers in the census."""
        documents = counted(census.documents, "document")
        if not len(census.lexicon):
            raise InputError(
                f"there is no term in the {documents}: they are empty, hold only punctuation and "
                "stop words, or are shorter than ngram_range"
            )
        numbers = np.arange(len(census.lexicon))
        if self.apply:
            least = math.ceil(_in_documents(self._least, census.documents))
            most = math.floor(_in_documents(self._most, census.documents))
            numbers = np.flatnonzero((census.counts[:, 0] >= least) & (census.counts[:, 0] <= most))
            if not len(numbers):
                raise InputError(
                    f"no term is in at least {least:,} and at most {most:,} of the {documents}. "
                    "Lower min_df or raise max_df; a whole number is a count, and a float a share"
                )
        if self._size is not None and self._size < len(numbers):
            counts = census.counts[numbers, 0 if by_documents else 1]
            bar = np.partition(counts, -self._size)[-self._size]
            above, ties = numbers[counts > bar], census.lexicon.in_order(numbers[counts == bar])[1]
            numbers = np.concatenate([above, ties[: self._size - len(above)]])
        ordered: tuple[list[Any], Indices] = census.lexicon.in_order(numbers)
        return ordered


def _amount(value: object, name: str) -> int | float:
    return whole(value, name, 0) if isinstance(value, Integral) else real(value, name, 0, 1, "[]")


def _in_documents(amount: int | float, documents: int) -> Fraction:
    """A share is taken as it is written, since 0.07 * 100 exceeds 7 in floating point."""
    if isinstance(amount, int):
        return Fraction(amount)
    return Fraction(amount).limit_denominator(10**9) * documents
