"""Principal components, and the classifiers that stand on them."""
