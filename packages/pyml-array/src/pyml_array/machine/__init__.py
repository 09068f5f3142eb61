"""What kernels need from the processor and numba lacks, written as numba intrinsics."""
