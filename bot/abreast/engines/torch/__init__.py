"""PyTorch: eager, TorchScript and torch.compile, for inference and training."""
