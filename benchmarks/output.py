"""What the benchmarks print and draw."""

import os
import platform

import jax
import numpy as np
from matplotlib.figure import Figure


def title():
    return (
        f"Synthetic data; {platform.machine()}, {os.cpu_count()} cores; "
        f"JAX {jax.__version__} on {jax.devices()[0].device_kind}; NumPy {np.__version__}"
    )


def _cell(value):
    if isinstance(value, str):
        return value
    return "" if np.isnan(value) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def markdown(table):
    rows = ([*map(_cell, row)] for row in table.itertuples(index=False))
    return "\n".join(f"| {' | '.join(line)} |" for line in (list(table), ["---"] * table.shape[1], *rows))


def plot(table, path):
    figure = Figure(figsize=(9, 1.2 + 0.26 * len(table)), layout="constrained")
    axes = figure.subplots()
    styles = {
        "rsajax": ("o", "#0072B2"),
        "released": ("x", "#777777"),
        "numba": ("s", "#E69F00"),
        "JAX vmap": ("^", "#009E73"),
        "rsatoolbox": ("v", "#CC79A7"),
        "PyTorch": ("D", "#D55E00"),
    }
    for name in (name for name in styles if name in table):
        marker, colour, is_ours = *styles[name], name == "rsajax"
        speed = table["NumPy"] / table[name]
        axes.scatter(speed, table["work"], s=22, c=colour, marker=marker, label=name, zorder=3 + is_ours)
    axes.scatter(table["target"], table["work"], s=90, c="black", marker="|", label="target")
    axes.axvline(1, color="0.4", lw=0.8)
    axes.set(xscale="log", xlabel="speed, as a multiple of batched NumPy", ylim=(len(table) - 0.4, -0.6))
    axes.grid(axis="y", lw=0.3)
    axes.tick_params(axis="y", labelsize=8)
    figure.legend(loc="outside lower center", ncols=7, frameon=False)
    figure.suptitle(title(), fontsize=9)
    figure.savefig(path, dpi=120)
