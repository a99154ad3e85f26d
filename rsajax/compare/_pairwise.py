"""Every layer against every layer."""

from math import prod
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from rsajax.arrays._checks import check_integer
from rsajax.arrays._devices import keeping_devices
from rsajax.engine import _limits
from rsajax.engine._checkpoints import Workspace
from rsajax.engine._description import describe, plain_key
from rsajax.engine._loop import Sweep
from rsajax.engine._plan import balanced_over, inference_tables, planned, with_debiased
from rsajax.inputs._inputs import make_inputs
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._resampling import Bootstrap
from rsajax.inputs._sources import Layers
from rsajax.inputs._strata import Strata, members_of
from rsajax.inputs._subsets import By
from rsajax.measures._measure import NanPolicy
from rsajax.measures._names import MeasureLike, as_measure
from rsajax.results._maps import LayerMap, Map
from rsajax.results._strata import described_strata
from rsajax.sampling._random import Seed, seed_words


@keeping_devices
def pairwise(
    xs: Layers,
    ys: Layers | None = None,
    measure: MeasureLike = "cka",
    *,
    flatten: bool = False,
    protocol: Protocol | None = None,
    size: int | None = None,
    subsets: int | Literal["all"] | ArrayLike = 1000,
    by: By | None = None,
    resample: Bootstrap | None = None,
    permutations: int = 0,
    strata: Strata = None,
    balanced: bool = False,
    chance: bool = False,
    nan_policy: NanPolicy | None = None,
    seed: Seed = 0,
    progress: bool = True,
) -> Map:
    """Score each layer of xs, a row of the table, against each layer of ys, a column. Or against xs itself.

    Layers are a mapping by name, a list, a stack [layers, n, d] or one input, of any widths. Arrays may be
    memory-mapped. As in `sweep`, they may also be DataFrames, RDMs or `Tokens`.

    flatten: each array is one layer [n, ...], such as [n, C, H, W] or [n, T, d], with all else as features.
    protocol: as in `sweep`. With `Protocol(aggregate=None)`, tokens are compared rather than their means.
    size, subsets: also score so many subsets of the conditions of this size, or "all". Or `subsets` lists
        them, with `by` as in `score_subsets`.
    resample: or a `Bootstrap`'s draws.
    permutations: adds each cell's one-sided "p", and "p_corrected", which allows for all rows and columns.
    strata, balanced: as in `sweep`. Permutations, and so "chance", then stay within the strata.
    chance: adds the tables "chance" and "above_chance", as all of those do. Matches are judged above chance.

    With any of those, the result holds several tables, such as `result["score"]`. Subsets or draws add each
    cell's "mean", "std", "q025" and "q975"; and "wins", the share in which it is its row's best match.

    >>> x = np.array([[0.0], [1], [2]])
    >>> pairwise({"early": x, "late": x[[0, 2, 1]]}).round(2).to_numpy().tolist()
    [[1.0, 0.25], [0.25, 1.0]]
    """
    if resample and (size is not None or not np.isscalar(subsets)):
        raise ValueError("give either subsets or a resample; each says how stable the scores are")
    check_integer("permutations", permutations, 0)
    words = np.asarray(seed_words(seed))
    inputs = make_inputs(
        xs,
        ys,
        as_measure(measure),
        protocol=protocol,
        nan_policy=nan_policy,
        flatten=flatten,
        roles=("xs", "ys"),
        lone=True,
    )
    members = members_of(strata, inputs.inventory, xs, ys)
    if members and not (permutations or balanced):
        raise ValueError(
            "strata say how to shuffle or to sample here; give permutations, or balanced subsets"
        )
    inputs, resample = inputs.under(resample, words, list(dict.fromkeys(inputs.references + inputs.layers)))
    if size == len(inputs.inventory.labels):
        raise ValueError(
            f"size {size} is the whole inventory, which has no other subsets; give a smaller one"
        )
    keys = {"x": inputs.layer_keys, "y": inputs.reference_keys}
    axes = {axis: [plain_key(layer) for _, layer in layers] for axis, layers in keys.items()}
    description = describe(inputs, words, resample, permutations) | {"axes": axes, "is_square": ys is None}
    description |= described_strata(members)
    chance = bool(chance or permutations or resample or size is not None or not np.isscalar(subsets))
    empty = planned(inputs, description | {"raw": not chance, "has_chance": chance}, size, subsets, by)
    empty = balanced_over(members, empty) if balanced else empty
    tables = empty.tables | inference_tables(
        inputs, resample, permutations, words, members, for_intervals=False
    )
    tables = with_debiased(inputs, tables) if chance else tables
    work = Sweep(inputs, empty, tables, 1 + resample.draws if resample and inputs.resampler else 1)
    _limits.check_fits(sum(map(prod, work.shapes().values())))
    return LayerMap._of(work.complete(Workspace(work.shapes()), progress))
