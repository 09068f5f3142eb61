"""The plan: a graph of lumps, lowered to a flat list of operations that any runner can execute."""
