"""Text features, BLEU, naive Bayes, topic models and string similarity."""

__all__: list[str] = []
