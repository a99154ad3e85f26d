"""Compare representations over millions of condition subsets and bootstrap draws."""

__version__ = "0.3.0"

try:
    from lazy_loader import attach_stub as _attach_stub
except ModuleNotFoundError:  # in a bare copy of the source, where `python -m rsajax doctor` must still run

    def __getattr__(name: str) -> object:
        raise AttributeError(f"rsajax.{name} needs rsajax's dependencies; install it with pip")

else:
    # __init__.pyi lists the names. They load late, so that the command line and workers start without JAX.
    __getattr__, __dir__, __all__ = _attach_stub(__name__, __file__)
