"""Random streams, and the rows that are drawn from them or listed."""
