"""`Network`: a graph of lumps with its weights."""
