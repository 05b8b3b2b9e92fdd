"""What runs in a side's Python."""
