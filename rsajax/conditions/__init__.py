"""From labelled inputs to conditions: matching, pooling and resampling."""
