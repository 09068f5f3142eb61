"""From a table to an evaluated, saved model, and the pyml command."""
