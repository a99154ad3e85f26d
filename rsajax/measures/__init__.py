"""The formulas: each measure, and the sides and distances that they read."""
