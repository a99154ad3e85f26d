"""Which device and which back end do the work."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from rsajax._threads import core_count
from rsajax.arrays._checks import check_option
from rsajax.cpp._library import instruction_sets, load_failure

TPU_EPS = 2.0**-46  # it holds 49 bits, and an operation may lose a few
ACCELERATOR_WORKERS = 8  # which prepare work while the device is busy
LEAST_KEPT = 2**20  # values; fewer are copied to the host and scored long before a program would compile

KEEPS_DEVICES = ContextVar("keeps_devices", default=False)
_FORCED: ContextVar[str | None] = ContextVar("forced", default=None)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def on_tpu() -> bool:
    return jax.default_backend() == "tpu"


class FloatInfo(NamedTuple):
    eps: float
    max: float
    min: float


def float_info(dtype: DTypeLike) -> FloatInfo:
    """`finfo` on the device. A TPU's float64 is two float32s, with their range and about 49 bits."""
    is_emulated = jnp.dtype(dtype) == jnp.float64 and on_tpu()
    info = jnp.finfo(jnp.float32 if is_emulated else dtype)
    return FloatInfo(TPU_EPS if is_emulated else float(info.eps), float(info.max), float(info.min))


@cache
def _may_have_accelerators() -> bool:
    return any(map(find_spec, ("jax_plugins", "libtpu"))) or "PJRT_NAMES_AND_LIBRARY_PATHS" in os.environ


def has_only_cpus() -> bool:
    """`on_cpu`, without starting JAX's runtime where it has no plugin. That takes longer than many sweeps."""
    return not _may_have_accelerators() or on_cpu()


def worker_count() -> int:
    """XLA gives a small block one core, so on CPU each core takes its own chunks."""
    return core_count() if has_only_cpus() else min(core_count(), ACCELERATOR_WORKERS)


@cache
def _say_it_is_missing() -> None:
    warnings.warn(
        f"rsajax runs on its slower xla back end, since the native library {load_failure()}. "
        "RSAJAX_BACKEND=xla hides this message.",
        stacklevel=1,
    )


@contextmanager
def using_backend(name: str) -> Iterator[None]:
    """As RSAJAX_BACKEND, in this thread and in those that `in_threads` starts from it."""
    token = _FORCED.set(name)
    try:
        yield
    finally:
        _FORCED.reset(token)


def _choice() -> str | None:
    choice = _FORCED.get() or os.environ.get("RSAJAX_BACKEND") or None
    check_option("RSAJAX_BACKEND", choice or "xla", ("xla", "native"))
    return choice


def is_choice_open() -> bool:
    """Whether work might go to either back end. Asking does not start JAX's runtime."""
    return _may_have_accelerators() and _choice() is None


def may_use_accelerators() -> bool:
    return _may_have_accelerators() and _choice() != "native"


def is_worth_keeping(value: object) -> bool:
    """Whether it is a large array of floats on the first accelerator. Arrays on others could not meet it."""
    if not isinstance(value, jax.Array) or isinstance(value, jax.core.Tracer) or value.size < LEAST_KEPT:
        return False
    is_there = not on_cpu() and value.devices() == {jax.local_devices()[0]}
    return is_there and jnp.issubdtype(value.dtype, jnp.floating)


def stays_on_device(value: object) -> bool:
    return KEEPS_DEVICES.get() and is_worth_keeping(value)


def is_native() -> bool:
    """Whether built-in measures run on the native back end, unless the work repays an accelerator."""
    choice = _choice()
    if choice == "xla" or instruction_sets():
        return choice != "xla"
    if choice:
        raise ValueError(f"RSAJAX_BACKEND is native, but the native library {load_failure()}")
    _say_it_is_missing()
    return False
