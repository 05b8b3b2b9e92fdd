"""Validate and benchmark ML models on pull requests, with base and head measured side by side."""

__version__ = "0.1.0"
