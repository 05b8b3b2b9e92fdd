"""`huggingface = "org/name"`: a transformers model, built from its config with no code of the repository."""
