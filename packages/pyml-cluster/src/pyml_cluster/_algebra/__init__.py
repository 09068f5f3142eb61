"""Products and eigenvectors whose bits do not depend on the number of threads."""
