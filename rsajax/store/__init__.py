"""Tokens and their features on disk, in any medium."""
