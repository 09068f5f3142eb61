"""Growing one tree depth first: exactly for a single tree, and on local bins for a forest."""
