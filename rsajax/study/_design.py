"""The choices of a study: its defaults, and the alternatives that are tried."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from rsajax.arrays._checks import check_integer, check_option, check_share
from rsajax.inputs._protocol import Protocol
from rsajax.measures._measure import FEWEST_CONDITIONS, Measure
from rsajax.measures._names import DEFAULT_MEASURES, as_measure

ROLES = "trained", "baseline", "untrained", "noise"
CONTROLS = "untrained", "noise"
MOST_SUBSETS = 1_000_000


@dataclass(frozen=True, kw_only=True)
class Design:
    """How systems are compared with their reference, and which alternatives are tried.

    gap: two systems, roles or groups of systems. It is the first's median less the second's.
    system_groups: by name, lists of systems, such as the self-supervised ones.
    roles: "trained" (the default), "baseline", "untrained" or "noise", by system. The floor is untrained.
    measures, measure: the measures by name, and the one that picks layers and gives the headline.
        Where lower is better, scores are negated, so that a positive gap always favours its first side.
    sizes, headline, subsets: the sizes of subsets; the one that is studied closely; and the budget for each.
        Within the budget, all subsets are scored.
    groupings, inventories: by name, functions that join labels, and lists of labels.
    durations: the least durations of a token to try, in seconds.
    depth: the relative depth at which layers are matched.
    scales: by name, the transforms of the reference to try.

    >>> Design(gap=("model", "spectrum"), sizes=[8, 4]).sizes  # the headline size is always among them
    (4, 5, 8)
    """

    gap: tuple[str, str]
    roles: Mapping[str, str] = field(default_factory=dict)
    system_groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    protocol: Protocol = field(default_factory=Protocol)
    measures: Mapping[str, Measure] = field(default_factory=lambda: DEFAULT_MEASURES)
    measure: str = "rsa"
    sizes: Sequence[int] = (5, 8, 12)
    headline: int = 5
    subsets: int = 10_000
    groupings: Mapping[str, Callable[[str], str]] = field(default_factory=dict)
    inventories: Mapping[str, Sequence[str]] = field(default_factory=dict)
    durations: Sequence[float] = (0.03, 0.05, 0.07)
    depth: float = 0.5
    scales: Mapping[str, Callable | None] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "measures", {name: as_measure(measure) for name, measure in self.measures.items()}
        )
        check_option("measure", self.measure, self.measures)
        if isinstance(self.gap, str) or len(self.gap) != 2 or self.gap[0] == self.gap[1]:
            raise ValueError(f"the gap is between two different systems or roles, not {self.gap!r}")
        for role in self.roles.values():
            check_option("role", role, ROLES)
        for size in (*self.sizes, self.headline):
            check_integer("a size", size, FEWEST_CONDITIONS)
        object.__setattr__(self, "sizes", tuple(sorted({*self.sizes, self.headline})))
        check_integer("subsets", self.subsets, 10)
        if self.subsets > MOST_SUBSETS:
            raise ValueError(f"a study takes up to {MOST_SUBSETS:,} subsets of a size; for more, use a sweep")
        check_integer("seed", self.seed, 0)
        check_share("depth", self.depth)
        if not all(0 < duration < 1 for duration in self.durations):
            raise ValueError(f"durations are in seconds, such as 0.05; not {list(self.durations)}")


def sides_of(roles: Mapping[str, str], groups: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    """The systems that each name stands for: a system itself, a role, or a group of systems."""
    sides = {role: [name for name in roles if roles[name] == role] for role in roles.values()}
    sides |= {name: [name] for name in roles}
    for name, systems in groups.items():
        if name in sides or name in ROLES:
            raise ValueError(
                f"{name!r} names a group of systems, and also a system or role; rename the group"
            )
        if isinstance(systems, str) or not systems:
            raise ValueError(f"the group {name!r} needs a list of systems, not {systems!r}")
        for system in systems:
            check_option(f"system in the group {name!r}", system, roles)
    return sides | {name: list(dict.fromkeys(systems)) for name, systems in groups.items()}


def claims(roles: Mapping[str, str], gap: Sequence[str], groups: Iterable[str]) -> list[tuple[str, str]]:
    """The pairs to put in order: the gap; the groups; systems but the controls, and the untrained as one."""
    rivals = [system for system, role in roles.items() if role not in CONTROLS]
    rivals += ["untrained"] * ("untrained" in roles.values())
    pairs = *combinations(groups, 2), *combinations(rivals, 2)
    return [(gap[0], gap[1]), *(pair for pair in pairs if set(pair) != set(gap))]
