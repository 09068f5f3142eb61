"""BLEU: how many of a text's n-grams its references hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pyml_array.parameters import choice, flag, whole
from pyml_nlp._bleu.formula import SMOOTHINGS, Floats, score_rows
from pyml_nlp._bleu.matches import Matches, count_matches
from pyml_nlp._bleu.pairs import paired, require_spaces
from pyml_nlp._bleu.sentence import plain_lines, score_lines
from pyml_nlp._text.tokenizers import Tokenizer, TokenizerChoice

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
    tokenizer: TokenizerChoice | None = None,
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
        tokenizer: What splits texts: see `tokenize`. By default "13a", but a script without spaces
            needs a choice, such as "characters". Token lists are taken as they are.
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
    tokenizer: TokenizerChoice | None = None,
    lowercase: bool = False,
) -> BleuDetails:
    """Like `bleu`, but also return the precisions, the lengths and the brevity penalty."""
    each = _matches(candidates, references, n, smoothing, tokenizer, lowercase)
    whole_corpus = Matches(*(counts.sum(axis=0, keepdims=True) for counts in each))
    hits, totals, wanted = (counts[0].tolist() for counts in whole_corpus)
    scores, penalties = _scores(whole_corpus, smoothing, skips_long_orders=False)
    return BleuDetails(
        float(scores[0]),
        tuple(hit / total if total else None for hit, total in zip(hits, totals, strict=True)),
        totals[0] / wanted if wanted else None,
        float(penalties[0]),
        totals[0],
        wanted,
    )


def sentence_bleu(
    candidate: Any,
    references: Any,
    n: int = 4,
    *,
    smoothing: str = "exp",
    tokenizer: TokenizerChoice | None = None,
    lowercase: bool = False,
) -> float:
    """Return the BLEU of one sentence. The arguments are as for `bleu`, but it smooths by default.

    Lengths of n-gram that exceed the candidate's are left out of the mean.

    >>> round(sentence_bleu("The cat sat.", ["The cat sat down.", "A cat sat."]), 4)
    0.8409
    """
    if tokenizer is None and (lines := plain_lines(candidate, references)):
        return score_lines(lines, flag(lowercase, "lowercase"), *_settings(n, smoothing))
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
    tokenizer: TokenizerChoice | None = None,
    lowercase: bool = False,
) -> Floats:
    """Return the `sentence_bleu` of each candidate. Their mean is not the corpus's `bleu`."""
    each = _matches(candidates, references, n, smoothing, tokenizer, lowercase)
    return _scores(each, smoothing, skips_long_orders=True)[0]


def _settings(n: object, smoothing: object) -> tuple[int, int]:
    """Return the longest n-gram, and the number of the smoothing."""
    number = SMOOTHINGS.index(choice(smoothing, "smoothing", SMOOTHINGS))
    return whole(n, "n", 1, _LONGEST_NGRAM), number


def _matches(
    candidates: Any, references: Any, n: int, smoothing: str, tokenizer: object, lowercase: bool
) -> Matches:
    orders = _settings(n, smoothing)[0]
    # Published scores are of the text as it is, with no Unicode normalisation.
    splitter = Tokenizer.checked("13a" if tokenizer is None else tokenizer, lowercase, False)
    pairs = paired(candidates, references)
    if tokenizer is None:
        require_spaces(pairs)
    return count_matches(pairs, splitter, orders)


def _scores(matches: Matches, smoothing: str, skips_long_orders: bool) -> tuple[Floats, Floats]:
    """Return each row's score, and its brevity penalty."""
    scores, penalties = np.empty(len(matches.hits)), np.empty(len(matches.hits))
    score_rows(*matches, SMOOTHINGS.index(smoothing), skips_long_orders, scores, penalties)
    return scores, penalties
