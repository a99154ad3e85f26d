"""Kernels for sets of rows that are too large to hold the distances between all of them."""
