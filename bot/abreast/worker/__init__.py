"""What runs inside a side's own Python.

This package is copied there alone under another name, so it imports itself relatively and needs only the standard
library, numpy and the engine at hand.
"""
