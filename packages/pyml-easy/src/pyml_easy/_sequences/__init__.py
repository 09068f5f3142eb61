"""Files of sequences, and the reservoir models that the command trains on them."""
