"""Samples → estimate, interval and verdict; and the gate. Pure."""
