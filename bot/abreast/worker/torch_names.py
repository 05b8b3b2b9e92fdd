"""What both abreast and a PyTorch worker must spell alike. It imports no PyTorch."""

GRADIENT = "gradient of "
"""The start of the name of an output that is a gradient."""

EAGER, TRACE = "eager", "trace"
"""The values of `compiler` that are not backends of torch.compile."""
