"""The files that people write: `abreast.toml` and `model.toml`."""
