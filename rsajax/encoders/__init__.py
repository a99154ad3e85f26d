"""Signals to frames: Flax ports and spectral baselines. Private: use the names in `rsajax`."""
