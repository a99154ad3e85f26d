"""Tasks on trained networks, in the manner of ReSi (Klabunde et al. 2025), and on subsets of their inputs."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from itertools import pairwise as neighbours
from typing import Any

import numpy as np
from scipy.stats import spearmanr

from rsajax.backends._digest import TIE
from rsajax.benchmark._trials import TaskScore, Trials
from rsajax.compare._pairwise import pairwise
from rsajax.inputs._protocol import Protocol
from rsajax.inputs._sources import Reading, layers_of
from rsajax.inputs._tokens import Tokens
from rsajax.results._maps import match_merits
from rsajax.statistics._choice import best_of

FEWEST_LAYERS, FEWEST_CONDITIONS, SUBSETS = 3, 4, 20
ITEMS = Protocol(aggregate=None)


def _over_networks(task: str, case: str, values: list[Any]) -> Iterator[TaskScore]:
    """The mean and the range. Networks are too few, and their pairs too dependent, for an interval."""
    if values:
        yield TaskScore(task, case, np.mean(values), np.min(values), np.max(values))


class Networks:
    """Systems with layers, on the same inputs."""

    def __init__(self, networks: Any) -> None:
        if not isinstance(networks, Mapping) or not networks:
            raise ValueError("networks maps names to layers, such as those of `activations` or of a store")
        self._networks, self._depths = networks, {}
        for name, network in networks.items():
            layers = list(layers_of(network, f"the network {name!r}", Reading()).values())
            self._depths[name] = len(layers)
            self._n = len(np.unique(network.labels)) if isinstance(network, Tokens) else layers[0].rows
            if len(layers) < FEWEST_LAYERS or self._n < FEWEST_CONDITIONS:
                raise ValueError(
                    f"a network needs {FEWEST_LAYERS} layers and {FEWEST_CONDITIONS} conditions, "
                    f"but {name!r} has {len(layers)} and {self._n}"
                )

    def __call__(self, trials: Trials) -> Iterator[TaskScore]:
        def scored(first: str, second: str | None = None, **options: Any) -> Any:
            xs, ys = self._networks[first], self._networks.get(second)
            return pairwise(
                xs,
                ys,
                trials.measure,
                protocol=ITEMS if isinstance(xs, Tokens) else None,
                progress=False,
                **options,
            )

        def merits(maps: Any) -> np.ndarray:
            scores = (maps["score"] if maps.columns.nlevels > 1 else maps).to_numpy()
            return np.nan_to_num(match_merits(maps._scores, scores), nan=-np.inf)

        names, found, falls, moves, kept = list(self._networks), [], [], [], []
        for pair in (two for two in combinations(names, 2) if self._depths[two[0]] == self._depths[two[1]]):
            table = merits(scored(*pair))
            best = [
                (side >= side.max(axis=1, keepdims=True) - TIE) for side in (table, table.T)
            ]  # ties share
            found.append(np.mean([np.diag(is_best) / is_best.sum(axis=1) for is_best in best]))
        for name in names:
            table, (i, j) = merits(scored(name)), np.triu_indices(self._depths[name], 1)
            falls.append(
                spearmanr(i - j, table[i, j]).statistic if np.unique(table[i, j]).size > 1 else np.nan
            )
        seed = int(trials.rng("networks").integers(2**31))
        for pair in list(neighbours(names)) or [tuple(names)]:
            maps = scored(*pair, size=max(3, self._n // 2), subsets=SUBSETS, seed=seed)
            table = merits(maps)
            cells = np.isfinite(table)
            spread = maps["mean"].to_numpy()[cells].std() if cells.any() else 0
            moves.append(maps["std"].to_numpy()[cells].mean() / spread if spread else np.nan)
            kept.append(maps["wins"].to_numpy()[np.arange(len(table)), best_of(table)].mean())
        yield from _over_networks("matching layer", "networks", found)
        yield from _over_networks("depth", "networks", falls)
        yield from _over_networks("movement", "half of the conditions", moves)
        yield from _over_networks("match kept", "half of the conditions", kept)
