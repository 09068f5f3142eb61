"""Topics and searches in a table of word counts."""

from typing import Any, NamedTuple

import numpy as np

from pyml_array.errors import InputError
from pyml_array.features import Features
from pyml_array.parameters import whole
from pyml_cluster._inputs import nonnegative_table
from pyml_cluster._nmf.estimator import NMF
from pyml_cluster._nmf.ranking import Ranking, listed_names, row_names, strongest
from pyml_cluster._nmf.search import related


class Topic(NamedTuple):
    """Terms and documents that go together, as (name, weight) pairs with the strongest first."""

    terms: Ranking
    documents: Ranking


class Corpus:
    """Counts of terms, with a row for each document. They may be dense, sparse or a frame.

    Args:
        terms: The columns' names, or a vocabulary that maps each to its number. By default they
            are a frame's own, or else numbers.
        documents: The rows' names. By default they are a pandas frame's index, or else numbers.

    Attributes:
        weights: A sparse matrix of count * ln(documents / documents with the term), with each row
            scaled to length 1.

    >>> corpus = Corpus([[2, 1, 0], [1, 3, 0], [0, 0, 4]], terms=["tea", "milk", "oil"])
    >>> corpus.cluster_count(), [term for term, _ in corpus.search(term="tea").terms]
    (2.0, ['tea', 'milk'])
    """

    def __init__(self, counts: Any, *, terms: Any = None, documents: Any = None) -> None:
        from scipy.sparse import csr_array

        features = Features(counts, "counts")
        rows, columns = features.shape
        self.terms = listed_names(features.names if terms is None else terms, columns, "terms")
        self.documents = listed_names(
            row_names(counts) if documents is None else documents, rows, "documents"
        )
        self.weights: Any = csr_array(nonnegative_table(features), dtype=float)
        weights, lengths = self.weights, np.diff(self.weights.indptr)
        # One spare array holds in turn what each product needs: new ones would be paged in anew.
        values, spare = weights.data, np.ones(weights.nnz)
        weights.data = spare
        holders = np.maximum(weights.T @ np.ones(rows), 1)
        self._cover = float(np.sum(weights @ (1 / holders) / np.maximum(lengths, 1)))
        rarities = np.log(rows / holders) / (values.max(initial=0) or 1)
        values *= rarities.take(weights.indices, out=spare, mode="clip")
        np.square(values, out=spare)
        norms = np.sqrt(weights @ np.ones(columns))
        values /= np.repeat(np.where(norms > 0, norms, 1), lengths)
        weights.data = values
        if holders.max() == rows:  # such a term weighs nothing
            weights.eliminate_zeros()

    def __repr__(self) -> str:
        return f"<Corpus of {len(self.documents):,} documents and {len(self.terms):,} terms>"

    def cluster_count(self) -> float:
        """Return the number of clusters that the cover coefficients (C³M) suggest."""
        return self._cover

    def topics(self, n_topics: int, count: int = 10, **options: Any) -> list[Topic]:
        """Factorise `weights`, and return the `count` strongest terms and documents of each topic.

        `options` go to `NMF`.
        """
        model, count = NMF(whole(n_topics, "n_topics", 1), **options), whole(count, "count", 1)
        if not self.weights.nnz:
            raise InputError("each term is in all documents or in none, so there are no topics")
        documents = strongest(model._fit(self.weights).T, count, self.documents)
        return list(map(Topic, model.top_features(count, self.terms), documents))

    def search(self, *, term: Any = None, document: Any = None, count: int = 10) -> Topic:
        """Return the terms and documents most related to one of them, as `nmf_search` does."""
        query = {"document": document, "term": term}
        documents, terms = related(self.weights, [self.documents, self.terms], query, count)
        return Topic(terms, documents)
