"""What runs models on NVIDIA GPUs, through CuPy. Importing it imports no CuPy."""
