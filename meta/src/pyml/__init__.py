"""A machine-learning toolbox: every pyml package under one name."""
