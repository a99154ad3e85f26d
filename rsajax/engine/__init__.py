"""Many comparisons: subsets, draws, kernels and the result. Private: use the names in `rsajax`."""
