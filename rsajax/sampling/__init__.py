"""Random streams, and the subsets that are drawn from them or listed."""
