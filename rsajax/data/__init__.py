"""Labelled inputs, files and the token store. Private: use the names in `rsajax`."""
