"""Directives, labels, changed paths and the config give a plan. Nothing here does I/O."""
