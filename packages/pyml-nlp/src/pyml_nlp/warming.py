"""Small jobs that reach every kernel, for `pyml warm`."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

import pyml_nlp as nlp

_TEXTS = ["Goal, match and team", "Vote on a café's law"] * 3


def _text() -> None:
    nlp.BagOfWords(stop_words="english", ngram_range=(1, 2)).fit_transform(_TEXTS)
    nlp.BagOfWords("tfidf", analyzer="char_wb").fit_transform(_TEXTS)
    nlp.bleu(_TEXTS, _TEXTS)
    nlp.sentence_bleu(_TEXTS[0], _TEXTS[0])


def _naive_bayes() -> None:
    from scipy.sparse import csr_array

    pandas = find_spec("pandas") and import_module("pandas")  # without it, nobody passes its frames
    counts, labels = np.eye(600, 256, dtype=np.int64), np.arange(600) % 2
    for kind in np.int64, np.int32, np.float64, np.float32, bool:
        table = counts.astype(kind)
        narrow, wide = csr_array(table), csr_array(table)
        wide.indices = wide.indices.astype(np.int64)
        # A frame of one block and a longer one reach the kernel in different layouts.
        by_columns = np.asfortranarray(table), np.asfortranarray(table[:256])
        frames = [*map(pandas.DataFrame, by_columns)] if pandas else []
        forms: list[Any] = [table, narrow, wide, *frames]
        for X in forms:
            for model in nlp.MultinomialNB(), nlp.BernoulliNB():
                model.fit(X, labels[: X.shape[0]]).predict(X)


def _strings() -> None:
    many = [f"name {number}" for number in range(4200)]
    nlp.levenshtein("a", "b")
    nlp.levenshtein("a", "b" * 2**16)
    for names in _TEXTS, many:
        nlp.paired_distances(names, names)
        nlp.distance_matrix(_TEXTS, names)
        nlp.similarity_matrix(_TEXTS, names)
        nlp.best_matches(_TEXTS, names)
        nlp.best_matches(names[:6], names, limit=None, min_similarity=0.9)


def _topics() -> None:
    counts = np.zeros((41, 30), np.int64)
    counts[:20, :10] = counts[20:40, 10:20] = counts[40, 20:] = 3  # the last is a small topic
    nlp.HDP(max_iter=25, random_state=0).fit(counts).score(counts)


JOBS = _strings, _topics, _text, _naive_bayes
