"""A model of TorchBench, from its own repository."""
