"""How tests that need no optimised program make XLA compile sooner."""

import jax

# This older code generator takes half as long. The options are known to work only below JAX 0.11.
OPTIONS = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_llvm_disable_expensive_passes": True,
    "xla_cpu_parallel_codegen_split_count": 1,
}
if jax.__version_info__ >= (0, 11):
    OPTIONS = {}

# The same, as the environment of another process.
QUICK = {
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "XLA_FLAGS": " ".join(f"--{name}={value}".lower() for name, value in OPTIONS.items()),
}
