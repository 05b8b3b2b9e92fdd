"""Find models, layer their options, expand them into benchmarks, and fetch their files."""
