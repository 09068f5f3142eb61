"""From a frame to examples: what each column is for, and what ties rows together."""
