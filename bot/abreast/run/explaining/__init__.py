"""Gathering the profiles and the inner values that `abreast.explain` finds a cause in."""
