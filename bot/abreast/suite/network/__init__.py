"""Files and suites that lie elsewhere: at an address, on the Hub, or in another repository."""
