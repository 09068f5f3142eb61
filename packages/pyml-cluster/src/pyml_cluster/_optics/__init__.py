"""OPTICS: ordering rows by density, and reading clusters from that order."""
