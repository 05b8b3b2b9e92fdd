"""Timing both sides in alternation, on cores that are theirs alone."""
