"""What the commands for a working tree do: `try`, `init`, `goldens` and `calibrate`."""
