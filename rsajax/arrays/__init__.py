"""Array machinery: one namespace for NumPy and JAX, linear algebra, precision, and checks of arguments."""
