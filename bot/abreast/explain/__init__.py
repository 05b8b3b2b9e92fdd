"""Profiles and intermediate values of two sides → a cause. All of it is pure. docs/causes.md gives the reasons."""
