"""k-means, and the search for nearest centres that maps share with it."""
