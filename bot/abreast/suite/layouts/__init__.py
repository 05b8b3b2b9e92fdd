"""Models that have no `model.toml`: BackendBench's folders, and tables of operators."""
