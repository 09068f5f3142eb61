"""Scoring the features of documents, and numbering the best."""
