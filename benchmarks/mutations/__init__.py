"""Bugs and harmless refactors, planted in pretrained models, and what the check of outputs makes of them."""
