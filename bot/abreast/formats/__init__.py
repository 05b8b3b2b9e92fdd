"""Other tools' result files → results."""
