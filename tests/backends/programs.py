"""Reading the programs that an accelerator would be given."""

import re

import jax


def check_lowers(function, *arguments):
    with jax.enable_x64(True):
        module = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments).mlir_module()
    assert "f64" in module
    assert not re.findall(r"custom_call @([\w.]+)", module)  # no solver, and no trip to the host
    assert not re.search(r"bitcast_convert.*f64|complex<f64>", module)  # what TPUs lack
    return module


def primitives(jaxpr, looped=False):
    """All their names; or with `looped`, those within loops."""
    names = set()
    for step in jaxpr.eqns:
        names |= set() if looped else {step.primitive.name}
        for inner in (getattr(param, "jaxpr", param) for param in jax.tree.leaves(step.params)):
            if hasattr(inner, "eqns"):
                names |= primitives(inner, looped and step.primitive.name not in ("scan", "while"))
    return names
