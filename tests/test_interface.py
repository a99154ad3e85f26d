"""The public signatures and flags, which programs rely on. Run this module to write interface.txt again.

A line there may gain an option, but once released it may lose or change nothing.
"""

import dataclasses
import inspect
from pathlib import Path

import click

import rsajax
from rsajax.cli._main import main
from rsajax.compare._abx import Discriminability
from rsajax.compare._ceiling import NoiseCeiling
from rsajax.compare._permutation import PermutationTest
from rsajax.encoders._encoder import Encoder, Frames
from rsajax.encoders._extract import Extracted
from rsajax.speech._aligner import Aligned
from rsajax.speech._collect import Collected
from rsajax.study._saved import Studied
from rsajax.study._verify import Verified
from rsajax.vision._collect import CollectedImages

PINNED = Path(__file__).with_name("interface.txt")
# Callers get these, and do not make them.
RETURNED = [Aligned, Collected, CollectedImages, Encoder, Extracted, Frames, NoiseCeiling, PermutationTest]
RETURNED += [Discriminability, rsajax.Evaluation, rsajax.Result, Studied, Verified]


def signature(function):
    declared = inspect.signature(function)
    parameters = [
        item.replace(annotation=item.empty) for item in declared.parameters.values() if item.name != "self"
    ]
    return str(inspect.Signature(parameters))


def members(title, kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    inherited = dir(tuple) + dir(ValueError)
    for name in sorted({*dir(kind), *fields, *inspect.get_annotations(kind)} - set(inherited)):
        if not name.startswith(("_", "tree_")):
            member = getattr(kind, name, None)
            yield f"{title}.{name}{signature(member) if inspect.isfunction(member) else ''}"


def names():
    for module in (rsajax, rsajax.plot, rsajax.speech, rsajax.study):
        for name in sorted(module.__all__):
            item, title = getattr(module, name), f"{module.__name__}.{name}"
            made = callable(item) and item not in (*RETURNED, rsajax.study.Unsupported)
            yield title + (signature(item) if made else "")
            yield from members(title, item) if made and inspect.isclass(item) else ()
    for kind in RETURNED:
        yield from members(kind.__name__, kind)


def flags():
    for name, command in {"": main, **dict(sorted(main.commands.items()))}.items():
        for param in command.params:
            default = param.default if isinstance(param.default, str | int | float) else None
            words = ["rsajax", name, "/".join(param.opts + param.secondary_opts)]
            words += ["|".join(param.type.choices)] if isinstance(param.type, click.Choice) else []
            words += ["required"] * param.required + ["repeats"] * (param.multiple or param.nargs < 0)
            yield " ".join(filter(None, [*words, f"= {default}" if default else ""]))


def test_the_interface_is_as_pinned():
    assert [*names(), *flags()] == PINNED.read_text("utf-8").splitlines()


if __name__ == "__main__":
    PINNED.write_text("\n".join([*names(), *flags(), ""]), "utf-8")
