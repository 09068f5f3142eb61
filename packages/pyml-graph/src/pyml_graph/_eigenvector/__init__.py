"""Eigenvector centrality, and its solvers for undirected and directed graphs."""
