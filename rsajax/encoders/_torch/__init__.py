"""Models that have no port, run by PyTorch. Only this package imports it, and only when it is asked to."""

from importlib.util import find_spec


def require_torch(reason: str) -> None:
    if find_spec("torch") is None:
        raise ValueError(
            f"{reason}, so it needs PyTorch; install rsajax with its `torch` extra, or `pip install torch`"
        )
