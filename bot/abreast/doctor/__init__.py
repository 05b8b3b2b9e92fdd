"""`abreast doctor`: finding what would go wrong before a pull request does."""
