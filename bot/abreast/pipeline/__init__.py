"""Whole tasks, made of the other packages."""
