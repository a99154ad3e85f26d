"""Compare representations over millions of condition subsets and bootstrap draws."""

from lazy_loader import attach_stub as _attach_stub

__version__ = "0.1.0"

# __init__.pyi lists the names. They load late, so that the command line and workers start without JAX.
__getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)
