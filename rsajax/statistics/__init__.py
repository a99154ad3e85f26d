"""From scores to gaps, intervals and p-values."""
