"""A study file's design, with the defaults that depend on the data filled in."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from rsajax.measures._names import MEASURES, measure_from_text, names_a_function
from rsajax.store._domain import Domain, every_scale
from rsajax.study._design import Design, sides_of
from rsajax.study._file import Study, check_name
from rsajax.study._inputs import grouping_from


def _gap(roles: Mapping[str, str]) -> tuple[str, str]:
    """The trained systems against the first baseline; failing those, the first system against the last."""
    trained, baselines = ([name for name in roles if roles[name] == role] for role in ("trained", "baseline"))
    if trained and baselines:
        first = trained[0] if len(trained) == 1 else "trained"
        return first, "logmel" if "logmel" in baselines else baselines[0]
    if len(rest := trained + baselines) > 1:
        return rest[0], rest[-1]
    if not (rest and "untrained" in roles.values()):
        raise ValueError("a study needs two systems to compare, or one with untrained controls")
    return rest[0], "untrained"


def design_of(study: Study, base: Path, roles: Mapping[str, str], domain: Domain) -> Design:
    """Its headline is the smallest size, unless the study names one."""
    for name in study.roles:
        check_name("system in [roles]", name, roles)
    roles = {**roles, **study.roles}
    for name in (name for names in study.system_groups.values() for name in names):
        check_name("system in [system_groups]", name, roles)
    sides = sides_of(roles, study.system_groups)
    for name in study.gap or ():
        check_name("system, role or group in gap", name, sides)
    for name in (name for name in study.measures if not names_a_function(name)):
        check_name("measure", name.partition(":")[0], MEASURES)
    scales = domain.scales if study.scale in (None, *domain.scales) else every_scale()
    changes: dict[str, Any] = {"min_tokens": study.min_tokens} if study.min_tokens is not None else {}
    changes |= {"aggregate": tuple(study.aggregate)} if study.aggregate else {}
    changes |= {"reference_transform": scales[study.scale]} if study.scale else {}
    if study.standardize:
        changes["standardize_reference"] = None if study.standardize == "none" else study.standardize
    groupings = study.groupings if study.groupings is not None else domain.groupings
    return Design(
        gap=(study.gap[0], study.gap[1]) if study.gap else _gap(roles),
        roles=roles,
        system_groups=study.system_groups,
        protocol=replace(domain.protocol, **changes),
        measures={text: measure_from_text(text, domain.measures, base) for text in study.measures},
        measure=study.measures[0],
        sizes=study.sizes,
        headline=min(study.sizes) if study.headline is None else study.headline,
        subsets=study.subsets,
        groupings={name: grouping_from(steps, base) for name, steps in groupings.items()},
        inventories=study.inventories,
        durations=study.durations,
        depth=study.depth,
        scales=scales,
        seed=study.seed,
    )


def headline_for(design: Design, counts: list[int]) -> int:
    """The largest size that leaves half of the languages a real choice: at least two categories to drop."""
    fitting = [size for size in design.sizes if 2 * sum(n >= size + 2 for n in counts) >= len(counts)]
    return max(fitting, default=design.sizes[0])
