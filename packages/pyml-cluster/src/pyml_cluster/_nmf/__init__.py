"""Non-negative matrix factorisation, and what is done with its factors."""
