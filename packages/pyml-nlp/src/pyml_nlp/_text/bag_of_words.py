"""Documents as rows of a sparse matrix."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import as_array, is_sparse, saved_array
from pyml_array.features import Features
from pyml_array.parameters import choice, flag, float_type
from pyml_array.transformer import Transformer
from pyml_nlp._text.analyzer import Analyzer
from pyml_nlp._text.corpus import Census, Vocabulary, holders
from pyml_nlp._text.limits import Limits
from pyml_nlp._text.matrix import Floats, Weighting, count_matrix
from pyml_nlp._text.tokenizers import OWN_TOKENIZERS, TokenizerChoice

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

# Whether a kind counts each term once, and the norm that it gives each row.
_KINDS = {
    "frequency": (False, 0),
    "binary": (True, 0),
    "normalized_frequency": (False, 1),
    "normalized_binary": (True, 1),
    "compacted_binary": (True, 0),
    "tfidf": (False, 2),
}


@register("nlp.BagOfWords")
class BagOfWords(Transformer):
    """Turns documents into a sparse matrix with a column for each term.

    The documents may be any iterable of texts or of token lists, which is read once. Token lists
    are taken as they are, and their tokens may be any hashable objects.

    Args:
        kind: "frequency" counts, and "binary" gives 1 for any count. "normalized_frequency" and
            "normalized_binary" divide those by their row's sum. "compacted_binary" stores booleans.
            "tfidf" multiplies counts by `idf_`, and gives each row the length 1.
        analyzer: Whether terms are made of "word"s, of "char"acters, or of the characters within
            each word and the blanks around it ("char_wb").
        tokenizer: What splits a text into words: see `tokenize`. By default "words".
        ngram_range: The fewest and the most words or characters in a term.
        stop_words: "english", or the words to leave out before n-grams are formed.
        min_df: Keep terms that are in at least so many documents; a float is a share of them.
        max_df: Likewise, at most.
        max_features: Keep so many of the most frequent terms. Of equals, the first in order stay.
        vocabulary: The terms in order, or their columns by term. The three limits then don't apply.
        sublinear_tf: For "tfidf", take 1 + log(count) in place of the count.
        dtype: "float32" or "float64". By default counts are int64 and weights float64.

    Attributes:
        vocabulary_: Each term's column. Learnt terms are sorted.
        idf_: For "tfidf", 1 + log((1 + documents) / (1 + documents with the term)).

    >>> bag = BagOfWords()
    >>> bag.fit_transform(["I me mine", "Me, me!"]).toarray().tolist(), bag.vocabulary_
    ([[1, 1, 1], [0, 2, 0]], {'i': 0, 'me': 1, 'mine': 2})
    """

    vocabulary_: dict[Any, int]
    idf_: Floats
    _finder: Vocabulary | None = None

    def __init__(
        self,
        kind: str = "frequency",
        *,
        analyzer: str = "word",
        tokenizer: TokenizerChoice | None = None,
        lowercase: bool = True,
        ngram_range: tuple[int, int] = (1, 1),
        stop_words: str | Collection[Any] | None = None,
        min_df: float = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
        vocabulary: Mapping[Any, int] | Collection[Any] | None = None,
        sublinear_tf: bool = False,
        dtype: Any = None,
    ) -> None:
        self.kind = kind
        self.analyzer = analyzer
        self.tokenizer = tokenizer
        self.lowercase = lowercase
        self.ngram_range = ngram_range
        self.stop_words = stop_words
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features
        self.vocabulary = vocabulary
        self.sublinear_tf = sublinear_tf
        self.dtype = dtype

    def fit(self, documents: Any, y: Any = None) -> Self:
        """Learn the vocabulary. Memory grows with the terms, and not with the documents."""
        self._learn(documents, wants_matrix=False)
        return self

    def fit_transform(self, documents: Any, y: Any = None) -> "csr_matrix[Any]":
        """Learn the vocabulary and return the documents' matrix, in one pass."""
        matrix: csr_matrix[Any] = self._learn(documents, wants_matrix=True)
        return matrix

    def transform(self, documents: Any) -> "csr_matrix[Any]":
        """Return a row for each document. Terms outside the vocabulary are ignored."""
        analyzer = self._checked_analyzer()
        self._require_fitted()
        if self._finder is None or not self._finder.serves(self.vocabulary_):
            self.vocabulary_ = _as_columns(self.vocabulary_, "vocabulary_")
            self._finder = Vocabulary(self.vocabulary_, self.vocabulary is not None)
        return self._matrix(self._finder.look_up(documents, analyzer), None)

    def inverse_transform(self, X: Any) -> list[NDArray[np.object_]]:
        """Return the terms that each row holds."""
        names, rows = self.get_feature_names_out(), Features(X)
        if rows.shape[1] != len(names):
            raise InputError(f"X has {rows.shape[1]:,} columns, but there are {len(names):,} terms")
        held, columns = (rows.sparse if is_sparse(X) else rows.as_matrix()).nonzero()
        return np.split(names[columns], np.searchsorted(held, np.arange(1, rows.shape[0])))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the term of each column."""
        self._require_fitted()
        return np.fromiter(self.vocabulary_, object, len(self.vocabulary_))

    def to_saved(self) -> dict[str, Any]:
        saved = super().to_saved()
        parameters = saved["parameters"]
        parameters["tokenizer"] = OWN_TOKENIZERS.saved(self.tokenizer, "tokenizer")
        if self.stop_words is not None and not isinstance(self.stop_words, str):
            parameters["stop_words"] = sorted(self.stop_words, key=repr)
        if self.vocabulary is not None:
            parameters["vocabulary"] = list(_as_columns(self.vocabulary, "vocabulary"))
        if self.dtype is not None:
            parameters["dtype"] = float_type(self.dtype).name
        if saved["learnt"]:
            saved["learnt"]["vocabulary_"] = list(self.vocabulary_)
        return saved

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags

    def _check_learnt(self) -> None:
        self._checked_analyzer()
        self.vocabulary_ = _as_columns(self.vocabulary_, "vocabulary_")
        if self.kind == "tfidf" and self._checked_idf().min() <= 0:
            raise InputError("idf_ must be positive")

    def _require_fitted(self) -> None:
        if not hasattr(self, "vocabulary_") and self.vocabulary is not None:
            self.vocabulary_ = _as_columns(self.vocabulary, "vocabulary")
        super()._require_fitted()

    @property
    def _sign_of_fitting(self) -> str:  # type: ignore[override]
        return "idf_" if self.kind == "tfidf" else "vocabulary_"

    def _checked_analyzer(self) -> Analyzer:
        choice(self.kind, "kind", _KINDS)
        if flag(self.sublinear_tf, "sublinear_tf") and self.kind != "tfidf":
            raise InputError(f"sublinear_tf is for kind='tfidf', not {self.kind!r}")
        if self.dtype is not None:
            float_type(self.dtype)
        return Analyzer.checked(
            self.analyzer, self.tokenizer, self.lowercase, self.ngram_range, self.stop_words
        )

    def _learn(self, documents: Any, wants_matrix: bool) -> Any:
        analyzer = self._checked_analyzer()
        with self._all_or_nothing():
            self._forget()
            self._finder = None
            if self.vocabulary is not None:
                self.vocabulary_ = _as_columns(self.vocabulary, "vocabulary")
                self._finder = Vocabulary(self.vocabulary_, is_given=True)
                chunks = self._finder.look_up(documents, analyzer)
                if self.kind == "tfidf":
                    self.idf_ = _idf(*holders(chunks, len(self.vocabulary_)))
                return self._matrix(chunks, None) if wants_matrix else None

            limits = Limits(self.min_df, self.max_df, self.max_features)
            census = Census(documents, analyzer, limits.apply or self.kind == "tfidf", wants_matrix)
            terms, numbers = limits.select(census, _KINDS[self.kind][0])
            self.vocabulary_ = dict(zip(terms, range(len(terms)), strict=True))
            self._finder = Vocabulary(self.vocabulary_, is_given=False)
            if self.kind == "tfidf":
                self.idf_ = _idf(census.counts[numbers, 0], census.documents)
            if not wants_matrix:
                return None
            columns = np.full(len(census.lexicon), -1, np.int32)
            columns[numbers] = np.arange(len(numbers))
            return self._matrix(census.chunks, [columns[own] for own in census.renumberings])

    def _checked_idf(self) -> Floats:
        return np.asarray(saved_array(self.idf_, "idf_", (len(self.vocabulary_),)), np.float64)

    def _weighting(self) -> Weighting:
        factors = np.empty(0)
        if self.kind == "tfidf":
            # Each factor is checked where it is used, so that one text pays for no others.
            factors = as_array(self.idf_, "idf_")
            if factors.dtype != np.float64 or factors.shape != (len(self.vocabulary_),):
                factors = self._checked_idf()
        return Weighting(*_KINDS[self.kind], self.sublinear_tf, np.ascontiguousarray(factors))

    def _matrix(self, chunks: Any, columns: Any) -> "csr_matrix[Any]":
        matrix = count_matrix(chunks, columns, len(self.vocabulary_), self._weighting())
        if self.dtype is not None or self.kind == "compacted_binary":
            dtype = bool if self.dtype is None else float_type(self.dtype)
            matrix.data = matrix.data.astype(dtype, copy=False)
        return matrix


def _idf(with_term: NDArray[Any], documents: int) -> Floats:
    return np.asarray(1 + np.log((1 + documents) / (1 + with_term)))


def _as_columns(vocabulary: Any, name: str) -> dict[Any, int]:
    """Return each term's column, in the order of the columns."""
    if isinstance(vocabulary, str) or not isinstance(vocabulary, Collection):
        raise InputError(f"{name} must be a list of terms or a dict, got {vocabulary!r:.60}")
    terms: Iterable[Any] = vocabulary.tolist() if hasattr(vocabulary, "tolist") else vocabulary
    if isinstance(vocabulary, Mapping):
        is_whole = all(isinstance(column, Integral) for column in vocabulary.values())
        if not is_whole or set(vocabulary.values()) != set(range(len(vocabulary))):
            raise InputError(f"{name} must number its terms from 0 to {len(vocabulary) - 1}")
        terms = sorted(vocabulary, key=vocabulary.__getitem__)
    elif isinstance(vocabulary, set | frozenset):
        terms = sorted(vocabulary, key=lambda term: term if isinstance(term, str) else repr(term))
    try:
        columns = {term: column for column, term in enumerate(terms)}
    except TypeError as error:
        raise InputError(f"{name} must hold single terms ({error})") from None
    if not columns:
        raise InputError(f"{name} is empty")
    if len(columns) < len(vocabulary):
        twice = next(term for column, term in enumerate(terms) if columns[term] != column)
        raise InputError(f"{name} holds {twice!r} more than once")
    return columns
