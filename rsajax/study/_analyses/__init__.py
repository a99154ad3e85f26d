"""The analyses of one language. Each takes a `Comparison` and returns a tidy table."""
