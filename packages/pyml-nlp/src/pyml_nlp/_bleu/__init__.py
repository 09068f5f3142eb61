"""BLEU, of a corpus and of single sentences."""
