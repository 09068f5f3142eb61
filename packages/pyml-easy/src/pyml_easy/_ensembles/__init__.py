"""Networks and ensembles that nest freely, and their configuration files."""
