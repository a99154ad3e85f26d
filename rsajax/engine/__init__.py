"""The only scorer: a request, the loop over its chunks, and checkpoints."""
