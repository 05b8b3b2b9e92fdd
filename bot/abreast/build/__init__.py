"""Doing a step: what it may see, its key, and its product."""
