"""Leaving large arrays on the accelerator where they lie.

Within a call that is marked `keeping_devices`, such features are checked and reduced there, in float64.
A step that only NumPy can do still gets them, as a copy.
"""

from collections.abc import Callable
from functools import wraps

import jax.numpy as jnp

from rsajax.arrays._mesh import Arguments, Returned, arrays_in
from rsajax.arrays._platform import KEEPS_DEVICES, is_worth_keeping, may_use_accelerators
from rsajax.arrays._precision import computing, is_traced


def keeping_devices(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    @wraps(function)
    def call(*arguments: Arguments.args, **options: Arguments.kwargs) -> Returned:
        arrays = list(arrays_in((arguments, options))) if may_use_accelerators() else []
        # Under a caller's `jit`, even a step on constants is traced.
        if is_traced(arrays) or not any(map(is_worth_keeping, arrays)) or is_traced(jnp.negative(0)):
            return function(*arguments, **options)
        token = KEEPS_DEVICES.set(True)
        try:
            with computing(built_in=False):
                return function(*arguments, **options)
        finally:
            KEEPS_DEVICES.reset(token)

    return call
