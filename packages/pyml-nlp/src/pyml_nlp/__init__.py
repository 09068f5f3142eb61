"""Text features, BLEU, naive Bayes, topic models and string similarity."""

from pyml_nlp._text.bag_of_words import BagOfWords
from pyml_nlp._text.tokenizers import ngrams, tokenize

__all__ = [
    "BagOfWords",
    "ngrams",
    "tokenize",
]
