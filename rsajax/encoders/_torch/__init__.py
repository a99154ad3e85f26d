"""Models that have no port, run by PyTorch. Only this package imports it, and only when it is asked to."""
