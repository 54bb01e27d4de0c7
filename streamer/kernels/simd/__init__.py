"""Vector arithmetic and matrix products, on which the other kernels are built."""
