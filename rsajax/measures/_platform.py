"""XLA's CPU backend is fastest on small loops that stay in cache, and an accelerator on few, wide steps."""

from collections.abc import Callable
from typing import Any

import jax


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def each(function: Callable[[Any], Any], items: Any, together: int | None = None) -> Any:
    """Map over the leading axis: one by one on CPU, and elsewhere all at once, or `together` at a time."""
    if on_cpu():
        return jax.lax.map(function, items)
    if together is None or together >= len(jax.tree.leaves(items)[0]):
        return jax.vmap(function)(items)
    return jax.lax.map(function, items, batch_size=max(together, 1))
