"""A methods section, as text and as LaTeX, with the works that it cites."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from typing import Any, NamedTuple

from rsajax.report._latex import escaped

CITED = {
    "rsajax": "the rsajax maintainers",
    "khaous2026": "Khaous and Wisniewski 2026",
    "kriegeskorte2008": "Kriegeskorte et al. 2008",
    "kornblith2019": "Kornblith et al. 2019",
    "williams2021": "Williams et al. 2021",
    "boersma": "Boersma and Weenink",
    "jadoul2018": "Jadoul et al. 2018",
    "escudero2009": "Escudero et al. 2009",
    "traunmuller1990": "Traunmüller 1990",
    "mortensen2016": "Mortensen et al. 2016",
    "schatz2013": "Schatz et al. 2013",
    "nili2014": "Nili et al. 2014",
    "schutt2023": "Schütt et al. 2023",
}
STATISTICS = {
    "spearman": "Spearman's correlation",
    "pearson": "Pearson's correlation",
    "cosine": "the cosine",
    "tau-a": "Kendall's tau-a",
    "tau-b": "Kendall's tau-b",
}
DISTANCES = {"euclidean": "Euclidean", "sqeuclidean": "squared Euclidean", "mahalanobis": "Mahalanobis"}


class Sentence(NamedTuple):
    text: str  # without its full stop
    cites: tuple[str, ...] = ()


def _read_as(distance: str, are_rdms: Sequence[bool] | None) -> str:
    """An RDM keeps the dissimilarities that it came with, whatever distance the measure names."""
    if are_rdms is None:  # it was not recorded
        return "dissimilarities"
    made = f"{DISTANCES.get(distance, distance)} distances"
    return "given dissimilarities" if all(are_rdms) else made + " (or given RDMs)" * any(are_rdms)


def measure_sentence(
    opening: str, options: Mapping[str, Any], sides: Sequence[str], are_rdms: Sequence[Sequence[bool] | None]
) -> Sentence:
    """`options` has the measure's `kind` and its fields, and `sides` says whose dissimilarities it takes."""
    if options["kind"] == "RSA":
        distances = (
            options["distance"] if isinstance(options["distance"], list) else [options["distance"]] * 2
        )
        first, second = (f"{sides[k]} {_read_as(distances[k], are_rdms[k])}" for k in (0, 1))
        statistic = STATISTICS.get(options["statistic"], f"the {options['statistic']} statistic")
        text = f"representational similarity analysis: {statistic} between {first} and {second}"
        controls = ", after control RDMs were partialled out of both" * bool(options["controls"])
        return Sentence(f"{opening} {text}{controls}", ("kriegeskorte2008",))
    read = ", with the given RDMs read as distances between points" * any(
        any(side or ()) for side in are_rdms
    )
    if options["kind"] == "CKA":
        text = (
            "debiased " * options["debiased"]
            + f"centred kernel alignment, with the {options['kernel']} kernel"
        )
        return Sentence(f"{opening} {text}{read.replace('with', 'and with')}", ("kornblith2019",))
    if options["kind"] == "Procrustes":
        rank = f", after projection on {options['rank']} principal components" if options["rank"] else ""
        text = f"the Procrustes {'angle' if options['angular'] else 'similarity'}{rank}{read}"
        return Sentence(f"{opening} {text}", ("williams2021",))
    return Sentence(f"{opening} {options.get('name') or 'a function of our own'}")


def protocol_sentences(protocol: Mapping[str, Any], conditions: str) -> Iterator[Sentence]:
    """What was done to a reference before it was compared."""
    if scale := protocol["reference_transform"]:
        text = f"The reference was put on the {scale.replace('bark', 'Bark')} scale"
        yield Sentence(text, ("traunmuller1990",) * (scale == "bark"))
    if over := protocol["standardize_reference"]:
        among = f"the {conditions} being compared" if over == "subset" else f"all {conditions}"
        yield Sentence(f"The reference's columns were z-scored over {among}")


class Methods:
    def __init__(self, parts: Mapping[str, Iterable[Sentence]]) -> None:
        self.parts = {title: list(sentences) for title, sentences in parts.items()}

    def text(self) -> str:
        return " ".join(
            text + f" ({'; '.join(map(CITED.__getitem__, cites))})" * bool(cites) + "."
            for sentences in self.parts.values()
            for text, cites in sentences
        )

    def latex(self) -> str:
        lines = ["% Written by rsajax. Its citations are in methods.bib.", r"\section{Methods}"]
        for title, sentences in self.parts.items():
            lines += ["", rf"\paragraph{{{title}.}}"]
            lines += [
                escaped(text) + rf"~\cite{{{','.join(cites)}}}" * bool(cites) + "."
                for text, cites in sentences
            ]
        return "\n".join([*lines, ""])

    def _entries(self) -> dict[str, str]:
        keys = {key for sentences in self.parts.values() for sentence in sentences for key in sentence.cites}
        every = files("rsajax.report").joinpath("templates/references.bib").read_text("utf-8").strip()
        return {key: entry for entry in every.split("\n\n") if (key := re.split("[{,]", entry)[1]) in keys}

    def bibtex(self) -> str:
        return "\n\n".join(self._entries().values()) + "\n"

    def references(self) -> dict[str, dict[str, str]]:
        """By key, the fields of each work that is cited, and what the text calls it."""
        return {
            key: {name: re.sub("[{}]", "", value) for name, value in re.findall(r"(\w+) = {(.*)}", entry)}
            | {"cited": CITED[key]}
            for key, entry in sorted(self._entries().items())
        }
