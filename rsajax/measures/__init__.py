"""One comparison, as pure traceable JAX. Private: use the names in `rsajax`."""
