"""A side is base or head: a checkout and its environment."""
