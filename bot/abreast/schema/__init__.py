"""Typed records of config, model, plan, results and report, and reading them with good errors."""
