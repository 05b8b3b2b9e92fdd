"""IREE: its importers, its compiler and its runtime."""
