"""How often verdicts are right, on real models with planted changes."""
