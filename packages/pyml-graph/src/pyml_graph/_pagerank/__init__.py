"""PageRank, and its two solvers."""
