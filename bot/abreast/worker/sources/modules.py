"""`modules = [{ name, mlir }, …]`: each is compiled apart, and may call those before it."""

from .mlir import example_inputs, seed_weights

__all__ = ["example_inputs", "seed_weights"]
