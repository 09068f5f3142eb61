"""The topic model that finds its own number of topics."""

import copy
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pyml_array import InputError, register
from pyml_array.checks import saved_array
from pyml_array.features import Features
from pyml_array.parameters import choice, generator, real, whole
from pyml_array.transformer import Transformer
from pyml_nlp._text.bag_of_words import BagOfWords
from pyml_nlp._topics.chain import MOST_TOPICS, Chain
from pyml_nlp._topics.corpus import spell_out
from pyml_nlp._topics.inference import log_likelihood, topic_shares
from pyml_nlp._topics.inputs import checked_counts, holds_documents, require_even_rows
from pyml_nlp._topics.sampling import sample

_PRIORS = 1e-6, 1e6  # the range in which float32 holds every chance of the sampler


class Topic(NamedTuple):
    """A topic's row in `components_`, its mean share of a document, and its likeliest words."""

    number: int
    share: float
    words: list[Any]


@register("nlp.HDP")
class HDP(Transformer):
    """Latent Dirichlet allocation under a hierarchical Dirichlet process, by Gibbs sampling.

    `X` is texts, token lists, or a table of counts with a column for each word.

    Args:
        n_topics: The number of topics; by default the sampler finds it.
        initial_topics: How many topics that search starts with.
        max_iter: Sweeps over the corpus. The result is the mean over the last fifth of them.
        alpha: How much a document follows the corpus's mix of topics. By default it is learnt.
        beta: What is added to the count of each word in each topic.
        gamma: How readily the corpus opens a topic. By default it is learnt, or is `n_topics`.
        bag_of_words: What counts the words of documents; by default `BagOfWords()`.

    Attributes:
        components_: Each topic's probability of each word, shape (topics, words).
        topic_shares_: Each topic's mean share of a training document, the largest first.
        topic_weights_: The corpus's mix of topics, from which each document's is drawn.
        alpha_: The value of `alpha`; likewise `gamma_`.
        bag_of_words_: The fitted copy of `bag_of_words`, if `X` was documents.

    >>> texts = ["goal match team " * 5, "vote party law " * 5] * 10
    >>> sorted(sorted(words) for words in HDP(random_state=0).fit(texts).top_words(3))
    [['goal', 'match', 'team'], ['law', 'party', 'vote']]
    """

    components_: NDArray[np.float64]
    topic_shares_: NDArray[np.float64]
    topic_weights_: NDArray[np.float64]
    alpha_: float
    gamma_: float
    n_iter_: int
    bag_of_words_: BagOfWords

    def __init__(
        self,
        n_topics: int | None = None,
        *,
        initial_topics: int = 20,
        max_iter: int = 100,
        alpha: float | None = None,
        beta: float = 0.1,
        gamma: float | None = None,
        bag_of_words: BagOfWords | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_topics = n_topics
        self.initial_topics = initial_topics
        self.max_iter = max_iter
        self.alpha = alpha
        self.beta = beta
        self.gamma = gamma
        self.bag_of_words = bag_of_words
        self.random_state = random_state

    @property
    def n_topics_(self) -> int:
        """The number of topics."""
        self._require_fitted()
        return len(self.components_)

    @property
    def words_(self) -> NDArray[Any]:
        """The word of each column; for counts without names, its number."""
        self._require_fitted()
        if hasattr(self, "bag_of_words_"):
            return self.bag_of_words_.get_feature_names_out()
        return getattr(self, "feature_names_in_", np.arange(self.n_features_in_))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the topics of a corpus."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Find the topics, and return their shares of each document as `transform` would."""
        with self._all_or_nothing():
            return self._output(self._shares(self._fit(X)), X)

    def transform(self, X: Any) -> Any:
        """Return each topic's share of each document; rows sum to 1. New words are ignored."""
        return self._output(self._shares(self._counts(X)), X)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log probability of a word of held-out documents.

        Each document is halved at random, always in the same way, and each half is predicted from
        the topics of the other. So no word helps to predict itself. New words are left out.
        """
        first = self._counts(X)
        if not first.nnz:
            raise InputError("X has no word that the model knows, so there is nothing to score")
        tokens, second = first.sum(), first.copy()
        second.data[:] = np.random.default_rng(0).binomial(first.data.astype(np.int64), 0.5)
        first.data -= second.data
        first.eliminate_zeros()
        second.eliminate_zeros()
        both = (first, second), (second, first)
        return float(
            sum(log_likelihood(a, self._shares(b), self.components_) for a, b in both) / tokens
        )

    def perplexity(self, X: Any) -> float:
        """Return `exp(-score(X))`: among how many equally likely words the model is guessing."""
        return float(np.exp(-self.score(X)))

    def top_words(self, n_words: int = 10) -> list[list[Any]]:
        """Return the likeliest words of each topic, likeliest first."""
        words, count = self.words_, whole(n_words, "n_words", 1)
        return [words[np.argsort(-row, kind="stable")[:count]].tolist() for row in self.components_]

    def trend_topics(
        self, trend: str = "hot", n_topics: int = 10, n_words: int = 10, X: Any = None
    ) -> list[Topic]:
        """Return the topics with the largest ("hot") or smallest ("cold") mean share.

        That is their share of the training documents, or else of the documents `X`.
        """
        sign = -1 if choice(trend, "trend", ("hot", "cold")) == "hot" else 1
        count, words = whole(n_topics, "n_topics", 1), self.top_words(n_words)
        shares = self.topic_shares_
        if X is not None:
            by_document = self._shares(self._counts(X))
            if not len(by_document):
                raise InputError("X has no documents")
            shares = by_document.mean(0)
        order = np.argsort(sign * shares, kind="stable")[:count].tolist()
        return [Topic(number, float(shares[number]), words[number]) for number in order]

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return a name for each topic."""
        return np.array([f"topic{number}" for number in range(self.n_topics_)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # "categorical" is scikit-learn's only way to ask for whole numbers.
        tags.input_tags.sparse = tags.input_tags.positive_only = tags.input_tags.categorical = True
        return tags

    def _fit(self, X: Any) -> Any:
        """Returns the counts, since an iterator can be read only once."""
        fixed = self.n_topics is not None
        topics = whole(self.initial_topics, "initial_topics", 1, MOST_TOPICS)
        topics = whole(self.n_topics, "n_topics", 1, MOST_TOPICS) if fixed else topics
        sweeps, rng = whole(self.max_iter, "max_iter", 1), generator(self.random_state)
        alpha = 1.0 if self.alpha is None else real(self.alpha, "alpha", *_PRIORS, "[]")
        beta, gamma = real(self.beta, "beta", *_PRIORS, "[]"), float(topics if fixed else 1)
        gamma = gamma if self.gamma is None else real(self.gamma, "gamma", *_PRIORS, "[]")
        with self._all_or_nothing():
            self._forget()
            counts = self._learn_words(X)
            chain = Chain(spell_out(counts), topics, fixed, (alpha, beta, gamma), rng)
            found = sample(chain, sweeps, self.alpha is None, self.gamma is None and not fixed)
            self.components_ = np.ascontiguousarray(found.word_counts + beta)
            self.components_ /= self.components_.sum(1, keepdims=True)
            self.topic_weights_, self.topic_shares_ = found.weights, found.shares
            self.alpha_ = found.alpha if self.alpha is None else alpha
            self.gamma_ = found.gamma if self.gamma is None and not fixed else gamma
            self.n_iter_ = sweeps
        return counts

    def _learn_words(self, X: Any) -> Any:
        X, bag = list(X) if isinstance(X, Iterator) else X, self.bag_of_words
        if bag is None and not holds_documents(X):
            require_even_rows(X)
            return checked_counts(self._learn_columns(X))
        bag = BagOfWords() if bag is None else bag
        if not isinstance(bag, BagOfWords) or bag.kind not in ("frequency", "binary"):
            raise InputError(
                f"bag_of_words must be a BagOfWords of the kind 'frequency' or 'binary', "
                f"got {bag!r:.80}"
            )
        self.bag_of_words_ = copy.copy(bag)
        return checked_counts(self._learn_columns(self.bag_of_words_.fit_transform(X)))

    def _counts(self, X: Any) -> Any:
        self._require_fitted()
        X = list(X) if isinstance(X, Iterator) else X
        if hasattr(self, "bag_of_words_"):
            # Rows of counts would pass for lists of unknown tokens.
            if isinstance(next(iter(self.bag_of_words_.vocabulary_)), str) and not holds_documents(
                X
            ):
                raise InputError("This HDP was fitted on documents, so X must be texts or tokens")
            counts = self.bag_of_words_.transform(X)
            return checked_counts(Features(counts)) if counts.shape[0] else counts
        if holds_documents(X):
            raise InputError("This HDP was fitted on counts, so X must be counts of the same words")
        return checked_counts(self._known_columns(X))

    def _shares(self, counts: Any) -> NDArray[np.float64]:
        return topic_shares(counts, self.components_, self.alpha_ * self.topic_weights_)

    def _check_learnt(self) -> None:
        super()._check_learnt()
        shape: tuple[int | None, ...] = None, self.n_features_in_
        for name in "components_", "topic_weights_", "topic_shares_":
            chances = saved_array(getattr(self, name), name, shape).astype(np.float64)
            if chances.min() < 1e-100 or not np.allclose(chances.sum(-1), 1):
                raise InputError(f"{name} must hold positive probabilities that sum to 1")
            setattr(self, name, chances)
            shape = (len(chances),)
        self.alpha_ = real(self.alpha_, "alpha_", 1e-100)
        self.gamma_, self.n_iter_ = (
            real(self.gamma_, "gamma_", 0),
            whole(self.n_iter_, "n_iter_", 1),
        )
        if not isinstance(getattr(self, "bag_of_words_", BagOfWords()), BagOfWords):
            raise InputError("bag_of_words_ must be a BagOfWords")
        if len(self.words_) != self.n_features_in_:
            raise InputError(f"bag_of_words_ must have {self.n_features_in_} terms")
