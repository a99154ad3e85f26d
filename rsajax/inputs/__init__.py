"""From what a caller passes to matched conditions: labels, layers, pooling and resampling."""
