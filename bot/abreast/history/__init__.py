"""What main has done over time: the store, bases from it, change points and the dashboard."""
