"""Finding, testing and blaming replacement kernels."""
