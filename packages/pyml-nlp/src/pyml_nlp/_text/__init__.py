"""From texts to tokens and bags of words."""
