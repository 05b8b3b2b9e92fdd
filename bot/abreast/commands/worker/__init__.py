"""Code that imports a user's package, and so runs in a process of its own."""
