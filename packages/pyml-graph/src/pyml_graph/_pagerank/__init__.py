"""PageRank, and its solvers."""
