"""Text features, BLEU, naive Bayes, topic models and string similarity."""

from pyml_nlp._bayes.models import BernoulliNB, MultinomialNB
from pyml_nlp._text.bag_of_words import BagOfWords
from pyml_nlp._text.bleu import BleuDetails, bleu, bleu_by_sentence, bleu_details, sentence_bleu
from pyml_nlp._text.tokenizers import ngrams, register_tokenizer, tokenize

__all__ = [
    "BagOfWords",
    "BernoulliNB",
    "BleuDetails",
    "MultinomialNB",
    "bleu",
    "bleu_by_sentence",
    "bleu_details",
    "ngrams",
    "register_tokenizer",
    "sentence_bleu",
    "tokenize",
]
