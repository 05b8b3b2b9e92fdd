"""A store keyed by content, and scratch folders that clean up after themselves."""

from abreast.cache.places import scratch

__all__ = ["scratch"]
