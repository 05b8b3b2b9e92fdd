"""A team's own benchmark driver, run in each side's checkout by turns."""
