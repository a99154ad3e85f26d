"""What every analysis takes."""

from collections.abc import Mapping
from typing import Any

from rsajax.study._bench import Bench
from rsajax.study._design import Design


class Comparison:
    """Systems and a reference, as `sweep` takes them, under a `Design`. Its analyses share their work.

    Each system stands at its best layer on the full inventory, unless `layers` names another.
    With several references, a system's score is its mean over them.
    `durations` gives each token's length in seconds, where both sides have the same tokens.
    `speakers` gives each token's speaker for ABX, if that is not its cluster.
    `remeasured` gives, by name, the values of the reference's rows under other settings of its tracker.

    >>> rng, labels = np.random.default_rng(0), np.repeat(list("abcdefghi"), 12)
    >>> y = rng.normal(size=(9, 2)).repeat(12, axis=0) + 0.2 * rng.normal(size=(108, 2))
    >>> values = {"deep": y + rng.normal(size=(3, 108, 2)), "line": y[:, :1]}
    >>> values["twin"] = rng.normal(size=(108, 2))
    >>> systems = {name: rsajax.Tokens(own, labels) for name, own in values.items()}
    >>> design = rsajax.study.Design(
    ...     gap=("deep", "line"),
    ...     roles={"twin": "untrained"},
    ...     sizes=[5],
    ...     groupings={"a with b": lambda label: label.replace("b", "a")},
    ... )
    >>> more = {"durations": rng.uniform(0.04, 0.2, 108), "remeasured": {"cubed": y**3}}
    >>> comparison = Comparison(systems, rsajax.Tokens(y, labels), design, **more)
    >>> len(comparison.conditions)
    9
    """

    def __init__(
        self,
        systems: Any,
        reference: Any,
        design: Design,
        *,
        durations: Any = None,
        layers: Mapping[str, Any] | None = None,
        speakers: Any = None,
        remeasured: Mapping[str, Any] | None = None,
    ) -> None:
        self._bench = Bench(systems, reference, design, durations, layers or {}, speakers)
        self._bench.remeasured = dict(remeasured or {})

    @property
    def conditions(self) -> list[str]:
        """The labels of the full inventory."""
        return self._bench.labels.tolist()

    @property
    def layers(self) -> dict[str, Any]:
        """The layer at which each system stands."""
        return dict(self._bench.layers)
