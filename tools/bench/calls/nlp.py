"""pyml-nlp beside rapidfuzz, sacrebleu, SciPy, and the lines of Python that a user would write.

The bag of words, a corpus's BLEU (`bleu_details` too) and naive Bayes are in `text`. Fitting HDP,
the distances (`lcs_length` and `string_similarity` too) and best matches are in `topics`.
"""

import re
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import pyml_nlp as nlp
from bench.calls import at_two_sizes
from bench.harness import Comparison
from bench.text import generated, translations
from bench.topics import planted, strings
from pyml_array.threads import thread_count

_LENGTH = "length", lambda result, *_: len(result)
_MEAN = "mean", lambda result, *_: float(np.mean(result))


def _text() -> Iterator[Comparison]:
    from sacrebleu.metrics import BLEU

    words, scorer = re.compile(r"\w+"), BLEU(effective_order=True)
    for size in 20, 5000:
        yield from at_two_sizes(
            "tokenize, {:,} words",
            size,
            lambda count: tuple(generated(1, count)),
            {"pyml": nlp.tokenize, "re": lambda text: words.findall(text.lower())},
            _LENGTH,
        )
    yield from at_two_sizes(
        "ngrams, {:,} tokens",
        10_000,
        lambda count: (generated(1, count)[0].split(),),
        {
            "pyml": lambda tokens: deque(nlp.ngrams(tokens, 3)),
            "zip": lambda tokens: deque(zip(tokens, tokens[1:], tokens[2:], strict=False)),
        },
        _LENGTH,
    )
    yield from at_two_sizes(
        "bleu_by_sentence, {:,} pairs",
        300,
        partial(translations, references=1),
        {
            "pyml": nlp.bleu_by_sentence,
            "sacrebleu": lambda *sides: [
                each.score / 100 for each in map(scorer.sentence_score, *sides)
            ],
        },
        _MEAN,
    )


def _strings() -> Iterator[Comparison]:
    from rapidfuzz import distance, process
    from scipy.cluster.hierarchy import DisjointSet

    def pairs(count: int) -> tuple[Any]:
        ends = np.random.default_rng(0).integers(2 * count, size=(count, 2)).tolist()
        return ([(f"name {a}", f"name {b}") for a, b in ends],)

    def joined(rows: Any) -> Any:
        groups = DisjointSet(item for row in rows for item in row)
        for a, b in rows:
            groups.merge(a, b)
        return groups.subsets()

    scorer = distance.Levenshtein.normalized_similarity
    yield from at_two_sizes(
        "similarity_matrix, {:,} strings by 1,000",
        500,
        lambda count: tuple(strings(n, n, 8, 32, range(97, 123)) for n in (count, 1000)),
        {
            "pyml": nlp.similarity_matrix,
            "rapidfuzz": partial(process.cdist, scorer=scorer, workers=thread_count()),
        },
        _MEAN,
    )
    yield from at_two_sizes(
        "equivalence_clustering, {:,} pairs",
        5000,
        pairs,
        {"pyml": nlp.equivalence_clustering, "SciPy": joined},
        ("groups", _LENGTH[1]),
    )


def _topics() -> Iterator[Comparison]:
    from sklearn.decomposition import LatentDirichletAllocation

    def fitted(count: int) -> tuple[Any, Any, Any]:
        counts = nlp.BagOfWords().fit_transform(planted(count, 10, 1000)[0])
        lda = LatentDirichletAllocation(10, random_state=0).fit(counts[:200])
        return nlp.HDP(10, random_state=0).fit(counts[:200]), lda, counts

    # It also serves `score` and `perplexity`.
    yield from at_two_sizes(
        "HDP.transform, {:,} documents",
        300,
        fitted,
        {
            "pyml": lambda model, _, counts: model.transform(counts),
            "scikit-learn's LDA": lambda _, model, counts: model.transform(counts),
        },
        ("largest share", lambda shares, *_: shares.max(axis=1).mean()),
    )


def comparisons() -> Iterator[Comparison]:
    yield from _text()
    yield from _strings()
    yield from _topics()
