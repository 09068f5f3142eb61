"""Text features, BLEU, naive Bayes, topic models and string similarity."""

from pyml_nlp._bayes.models import BernoulliNB, MultinomialNB
from pyml_nlp._bleu.scores import BleuDetails, bleu, bleu_by_sentence, bleu_details, sentence_bleu
from pyml_nlp._strings.distances import (
    distance_matrix,
    lcs_distance,
    lcs_length,
    levenshtein,
    paired_distances,
    similarity_matrix,
    string_similarity,
)
from pyml_nlp._strings.equivalence import equivalence_clustering
from pyml_nlp._strings.matches import StringMatch, best_matches
from pyml_nlp._text.bag_of_words import BagOfWords
from pyml_nlp._text.tokenizers import ngrams, register_tokenizer, tokenize
from pyml_nlp._topics.hdp import HDP, Topic

__all__ = [
    "HDP",
    "BagOfWords",
    "BernoulliNB",
    "BleuDetails",
    "MultinomialNB",
    "StringMatch",
    "Topic",
    "best_matches",
    "bleu",
    "bleu_by_sentence",
    "bleu_details",
    "distance_matrix",
    "equivalence_clustering",
    "lcs_distance",
    "lcs_length",
    "levenshtein",
    "ngrams",
    "paired_distances",
    "register_tokenizer",
    "sentence_bleu",
    "similarity_matrix",
    "string_similarity",
    "tokenize",
]
