"""The gate: a ledger of all that was asked for. The check passes only if each entry is proven, or waived by name."""
