"""The Dirichlet-process mixture of Gaussians."""
