"""Finding the commits behind a slowdown or a wrong output."""
