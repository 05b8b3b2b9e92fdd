"""`command = ["make", "bench"]`: a program of the repository."""
