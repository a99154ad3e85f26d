"""Tests, intervals, reliabilities and noise estimates. Private: use the names in `rsajax`."""
