"""From texts to tokens, bags of words and BLEU."""
