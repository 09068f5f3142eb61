"""BLEU: how many of a text's n-grams its references hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyml_array.parameters import choice, whole
from pyml_nlp._text.matches import Matches, count_matches
from pyml_nlp._text.pairs import paired
from pyml_nlp._text.tokenizers import Tokenizer, TokenizerChoice

Floats = NDArray[np.float64]

_SMOOTHINGS = ("none", "exp", "floor", "add-one")
_FLOOR = 0.1
_LONGEST_NGRAM = 100


@dataclass(frozen=True)
class BleuDetails:
    """A corpus's BLEU, and what it is made of.

    Attributes:
        precisions: For each length of n-gram, the share of the candidates' that match, before any
            smoothing. It is None if the candidates are all shorter.
        length_ratio: The candidates' tokens over those of their references, or None if these have
            none. Of several references, the nearest in length counts, and of two the shorter.
    """

    score: float
    precisions: tuple[float | None, ...]
    length_ratio: float | None
    brevity_penalty: float
    candidate_length: int
    reference_length: int


def bleu(
    candidates: Any,
    references: Any,
    n: int = 4,
    *,
    smoothing: str = "none",
    tokenizer: TokenizerChoice = "13a",
    lowercase: bool = False,
) -> float:
    """Return the BLEU of a corpus, from 0 to 1.

    Args:
        candidates: Sentences, as token lists or as texts. Tokens may be any hashable objects.
        references: For each candidate, a list of its references or just one, in the same form.
        n: The longest n-grams that count.
        smoothing: What a length without any match counts as. With "none" the score is 0. "exp"
            counts 1/2 match, then 1/4 and so on, and "floor" 0.1. "add-one" adds a matching n-gram
            to every length but the first.
        tokenizer: What splits texts: see `tokenize`. Token lists are taken as they are.
        lowercase: Whether to ignore the case of texts.

    >>> round(bleu([[1, 2, 3, 4], ["a", "b"]], [[[1, 2, 3, 4]], [[1, 2]]]), 7)
    0.8408964
    """
    return bleu_details(
        candidates, references, n, smoothing=smoothing, tokenizer=tokenizer, lowercase=lowercase
    ).score


def bleu_details(
    candidates: Any,
    references: Any,
    n: int = 4,
    *,
    smoothing: str = "none",
    tokenizer: TokenizerChoice = "13a",
    lowercase: bool = False,
) -> BleuDetails:
    """Like `bleu`, but also return the precisions, the lengths and the brevity penalty."""
    each = _matches(candidates, references, n, smoothing, tokenizer, lowercase)
    whole_corpus = Matches(*(counts.sum(axis=0, keepdims=True) for counts in each))
    hits, totals, wanted = (counts[0].tolist() for counts in whole_corpus)
    return BleuDetails(
        float(_scores(whole_corpus, smoothing, skips_long_orders=False)[0]),
        tuple(hit / total if total else None for hit, total in zip(hits, totals, strict=True)),
        totals[0] / wanted if wanted else None,
        float(_brevity_penalties(whole_corpus)[0]),
        totals[0],
        wanted,
    )


def sentence_bleu(
    candidate: Any,
    references: Any,
    n: int = 4,
    *,
    smoothing: str = "exp",
    tokenizer: TokenizerChoice = "13a",
    lowercase: bool = False,
) -> float:
    """Return the BLEU of one sentence. The arguments are as for `bleu`, but it smooths by default.

    Lengths of n-gram that exceed the candidate's are left out of the mean.

    >>> round(sentence_bleu("The cat sat.", ["The cat sat down.", "A cat sat."]), 4)
    0.8409
    """
    scores = bleu_by_sentence(
        [candidate], [references], n, smoothing=smoothing, tokenizer=tokenizer, lowercase=lowercase
    )
    return float(scores[0])


def bleu_by_sentence(
    candidates: Any,
    references: Any,
    n: int = 4,
    *,
    smoothing: str = "exp",
    tokenizer: TokenizerChoice = "13a",
    lowercase: bool = False,
) -> Floats:
    """Return the `sentence_bleu` of each candidate. Their mean is not the corpus's `bleu`."""
    each = _matches(candidates, references, n, smoothing, tokenizer, lowercase)
    return _scores(each, smoothing, skips_long_orders=True)


def _matches(
    candidates: Any, references: Any, n: int, smoothing: str, tokenizer: object, lowercase: bool
) -> Matches:
    choice(smoothing, "smoothing", _SMOOTHINGS)
    orders = whole(n, "n", 1, _LONGEST_NGRAM)
    # Published scores are of the text as it is, with no Unicode normalisation.
    splitter = Tokenizer.checked(tokenizer, lowercase, composes=False)
    return count_matches(paired(candidates, references), splitter, orders)


def _scores(matches: Matches, smoothing: str, skips_long_orders: bool) -> Floats:
    hits, totals = matches.hits.astype(np.float64), matches.totals.astype(np.float64)
    if smoothing == "add-one":
        hits[:, 1:] += 1
        totals[:, 1:] += 1
    elif smoothing != "none":
        misses = hits == 0
        hits = np.where(
            misses, 0.5 ** misses.cumsum(axis=1) if smoothing == "exp" else _FLOOR, hits
        )
    exists = totals > 0
    precisions = np.divide(hits, totals, out=np.full_like(hits, skips_long_orders), where=exists)
    with np.errstate(divide="ignore"):
        means = np.exp(np.log(precisions).sum(axis=1) / np.maximum(exists.sum(axis=1), 1))
    return np.asarray(means * _brevity_penalties(matches) * (matches.hits[:, 0] > 0))


def _brevity_penalties(matches: Matches) -> Floats:
    lengths, wanted = matches.totals[:, 0], matches.reference_lengths
    penalties = np.exp(1 - wanted / np.maximum(lengths, 1)) * (lengths > 0)
    return np.where(lengths < wanted, penalties, 1.0)
