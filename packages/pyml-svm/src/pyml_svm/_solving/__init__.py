"""The one quadratic problem behind all support vector machines, and its solvers."""
