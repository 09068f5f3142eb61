"""Neural networks trained by backpropagation."""
