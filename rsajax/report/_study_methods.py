"""The methods of a study."""

from collections.abc import Iterator, Mapping
from typing import Any

from rsajax.report._methods import Methods, Sentence, measure_sentence, protocol_sentences
from rsajax.report._study_words import CHOICES, Tables, side, worded
from rsajax.report._words import counted, listed, span, titled

Record = Mapping[str, Any]
TRACKER = {"formants": "{} formants", "ceiling": "the ceiling {}", "window": "a window of {} s"}


def _data(tables: Tables, record: Record) -> Iterator[Sentence]:
    kept, corpus, settings = tables["inventory"].query("left_out == ''"), record["corpus"], record["settings"]
    counts, protocol = kept.groupby("language").size(), settings["protocol"]
    where = f" in each of {counted(len(counts), record['group'])} ({listed(counts.index)})" * (
        len(counts) > 1
    )
    tokens = f", with {kept['tokens'].sum():,} tokens in all" * any(settings["have_tokens"])
    yield Sentence(f"We compared {span(counts)} {settings['categories']}{where}{tokens}")
    if corpus.get("names"):
        yield Sentence(f"The {corpus['tokens']} were from the data in {listed(corpus['names'])}")
    if "recordings" in corpus:
        speakers = (
            counted(corpus["speakers"], "named speaker")
            if corpus["speakers"]
            else "speakers who were not named"
        )
        yield Sentence(f"They came from {counted(corpus['recordings'], 'recording')}, by {speakers}")
    for words, key in {
        "A token's category was its": "category",
        "Labels were joined over": "group",
        "We kept the tokens with": "where",
    }.items():
        if corpus.get(key):
            yield Sentence(f"{words} {listed(corpus[key])}")
    if corpus.get("cap"):
        yield Sentence(f"We drew at most {corpus['cap']:,} tokens of each label")
    if protocol["min_tokens"] > 1:
        yield Sentence(f"A {settings['category']} needed at least {protocol['min_tokens']} tokens")


def _reference(tables: Tables, record: Record) -> Iterator[Sentence]:
    settings, corpus, noun = record["settings"], record["corpus"], record["settings"]["categories"]
    yield Sentence(
        f"The reference was {record['reference']}",
        ("mortensen2016",) * (corpus.get("reference") == "phonological"),
    )
    for tracker in record["trackers"]:
        if "table" in tracker:
            yield Sentence(f"Formants were read from {tracker['table']}")
            continue
        when = (
            f"as the median over the middle {tracker['middle']:.0%} of each token"
            if tracker["middle"]
            else "at each token's midpoint"
        )
        yield Sentence(
            f"Formants were measured {when} by Burg's method in Praat, through Parselmouth "
            f"{tracker['parselmouth']}, with "
            f"{tracker['formants']:g} formants, a window of {1000 * tracker['window']:g} ms and "
            f"pre-emphasis from {tracker['pre_emphasis']:g} Hz",
            ("boersma", "jadoul2018"),
        )
        if tracker["ceiling"] == "search":
            yield Sentence(
                f"Each speaker's ceiling, {span(corpus['ceilings'])} Hz, made their {noun} tightest",
                ("escudero2009",),
            )
        elif isinstance(tracker["ceiling"], float):
            yield Sentence(f"The ceiling was {tracker['ceiling']:,g} Hz")
        else:
            whose = "speaker's" if tracker["ceiling"] == "speaker" else "recording's"
            yield Sentence(
                f"The ceiling was 5,000 Hz where the {whose} mean F0 was under 160 Hz, and otherwise 5,500 Hz"
            )
            if tracker["ceiling"] == "auto":
                yield Sentence(
                    "Where that gave impossible vowels, a voice took the ceiling that made its categories "
                    "tightest, and a category that stayed impossible was left out",
                    ("escudero2009",),
                )
    for language, labels in record["settings"]["flagged"].items():
        yield Sentence(f"In {language}, {len(labels)} of the {noun} looked mistracked, and we kept them")
    yield from protocol_sentences(settings["protocol"], noun)
    if settings["references"] > 1:
        kind = (settings["repeated_over"] or "reference").lower()
        kind = "sessions" if kind.startswith("ses") else "runs" if kind.startswith("run") else "references"
        yield Sentence(f"A system's score was its mean over the {settings['references']} {kind}")


def _systems(tables: Tables, record: Record) -> Iterator[Sentence]:
    settings, encoders = record["settings"], record["encoders"]
    for role in dict.fromkeys(settings["roles"].values()):
        names = [name for name, its_role in settings["roles"].items() if its_role == role]
        revised = [
            f"{name} (revision {revision[:12]})"
            if role == "trained" and (revision := encoders[name].get("revision"))
            else name
            for name in names
        ]
        is_known = role != "trained" or any(
            encoders[name] for name in names
        )  # a user's files may be anything
        kind = f"{role if is_known else 'tested'} system{'s were' if len(names) > 1 else ' was'}"
        yield Sentence(f"The {kind} {listed(revised)}")
    for name, systems in settings["system_groups"].items():
        yield Sentence(f"The group of {name} systems had {listed(systems)}")
    for level in dict.fromkeys(encoder.get("level") for encoder in encoders.values() if "middle" in encoder):
        yield Sentence(
            "Audio was played at its recorded level"
            if level is None
            else f"Each recording was scaled to an RMS of {level:g} dB of full scale, outside its pauses"
        )
    for share in sorted({encoder["middle"] for encoder in encoders.values() if "middle" in encoder}):
        yield Sentence(
            f"A token's features were the mean of its frames{f' in its middle {share:.0%}' * (share < 1)}"
        )
    for pooling in sorted(
        {
            encoder["pooling"]
            for encoder in encoders.values()
            if "pooling" in encoder and "middle" not in encoder
        }
    ):
        yield Sentence(
            f"A token's features were "
            f"{'its first position' if pooling == 'cls' else 'the mean over its positions'}"
        )
    if record["corpus"].get("normalize"):
        yield Sentence("Features were z-scored within each speaker")
    first, second = (
        aggregate
        if isinstance(aggregate := settings["protocol"]["aggregate"], list)
        else (aggregate, aggregate)
    )
    pools = zip((first, second), ("a system", "the reference"), settings["have_tokens"], strict=True)
    if pooled := [f"the {how} of its tokens in {where}" for how, where, has_tokens in pools if has_tokens]:
        yield Sentence(f"A {settings['category']} was {', and '.join(pooled)}")
    if tables["rankings"]["layers"].max() > 1:
        yield Sentence(
            f"Each system stood at its best layer by {titled(settings['measure'])} on all "
            f"{settings['categories']}, which was then held fixed"
        )


def _comparison(tables: Tables, record: Record) -> Iterator[Sentence]:
    settings, noun = record["settings"], record["settings"]["categories"]
    for name, options in settings["measures"].items():
        opening = "The main measure was" if name == settings["measure"] else "Another measure was"
        yield measure_sentence(opening, options, ("a system's", "the reference's"), settings["are_rdms"])
    first, second = (side(name, settings) for name in settings["gap"])
    yield Sentence(f"The gap was the {titled(settings['measure'])} score of {first} less that of {second}")
    scores = tables["measures"]
    if len(adjusted := scores["measure"][(scores["score"] - scores["above_chance"]).abs() > 0].unique()):
        yield Sentence(
            f"By {listed(map(titled, adjusted))}, systems were compared above their own chance levels: by "
            f"the debiased measure where there is one, and otherwise against shuffled {noun}"
        )
    if tables["rankings"]["layers"].max() > 1:
        yield Sentence(
            f"Gaps by {titled(settings['measure'])} were less the benefit of choosing the best layer, which "
            f"we measured by cross-validation over halves of the {noun}"
        )
    if "abx" in tables:
        kinds = listed(tables["abx"]["speakers"].unique())
        speakers = f" {kinds} speakers" * ("recordings" in record["corpus"] or "across" in kinds)
        text = f"We also measured ABX discriminability{speakers}, by the angular distance of pooled tokens"
        yield Sentence(f"{text}, over all trials and averaged over pairs of {noun}", ("schatz2013",))
    if "probes" in tables:
        yield Sentence(
            f"Cross-validated probes read the {settings['category']} and the reference from each layer"
        )
    if "reliability" in tables:
        units = {"clusters": "clusters of tokens, such as recordings", "tokens": "single tokens"}
        halves = ", or else of its ".join(units[kind] for kind in sorted(set(tables["reliability"]["over"])))
        yield Sentence(f"The reference's reliability was its score between random halves of its {halves}")


def _tracker(changes: Record) -> str:
    return listed(
        TRACKER.get(key, key.replace("_", "-") + " {}").format(value)
        + " Hz" * (key == "ceiling" and not isinstance(value, str))
        for key, value in changes.items()
    )


def _tried(choice: str, tables: Tables, record: Record) -> str:
    options = set(tables["specifications"]["option"][tables["specifications"]["choice"] == choice])
    names = [name for name in tables[choice]["option"].unique() if name in options]
    match choice:
        case "conventions":
            return counted(len(names), "combination")
        case "admission":
            return f"least durations of {listed(names)}"
        case "tracker":
            return "; ".join(_tracker(record["other_trackers"][name]) for name in names)
        case "layers":
            return listed(
                "by held-out tokens" if name == "held out" else f"at the relative {name}" for name in names
            )
    return "; ".join(map(titled, names) if choice == "measures" else names)


def _checks(tables: Tables, record: Record) -> Iterator[Sentence]:
    settings, group, noun = record["settings"], record["group"], record["settings"]["categories"]
    several, rules = tables["anchors"]["language"].nunique() > 1, []
    if choices := [name for name in CHOICES if name in set(tables["specifications"]["choice"])]:
        yield Sentence("We changed one choice of the analysis at a time", ("khaous2026",))
        for name in choices:
            yield Sentence(
                f"For {CHOICES[name].format(**settings)}, we tried: {_tried(name, tables, record)}"
            )
        rules.append("the options of each choice")
        if several:
            yield Sentence(f"Each option was compared with the default in the {group}s where it applied")
    if "orders" in tables:
        sizes = sorted(tables["orders"]["size"].unique())
        text = (
            f"We scored all subsets of {listed(sizes)} {noun}, or {settings['subsets']:,} random ones where "
        )
        yield Sentence(text + "there were more", ("khaous2026",))
        if judged := [size for size in sizes if size in settings["judged_sizes"]]:
            rules.append(f"the subsets of {listed(judged, 'and of')}")
        if several:
            yield Sentence(
                f"The share of subsets that kept an order was the median of the {group}s' own shares, among "
                f"those with more {noun} than the subsets had"
            )
    if rules:
        shares = ", and ".join(f"for at least {100 * settings['threshold']:g}% of {rule}" for rule in rules)
        yield Sentence(f"An order of two systems was said to hold if it did so {shares}")
    if "strata" in tables:
        strata = listed(tables["strata"]["stratum"].unique())
        yield Sentence(
            f"We set the gap within and without each of {strata} against random subsets of its size"
        )
    over = set(tables["effects"]["over"])
    if several:
        exact = ", with distribution-free 95% intervals from their order statistics" * ("languages" in over)
        yield Sentence(f"We report medians over {group}s{exact}")
    if "tokens" in over:
        yield Sentence(
            f"Ranges under token noise came from {settings['draws']} bootstrap draws of the tokens"
        )
    software = f"JAX {record['versions']['jax']} and rsajax {record['versions']['rsajax']}"
    yield Sentence(
        f"Scores were computed in float64 with the seed {settings['seed']}, by {software}", ("rsajax",)
    )


def study_methods(tables: Tables, record: Record) -> Methods:
    parts = {
        "Data": _data,
        "Reference": _reference,
        "Systems": _systems,
        "Comparison": _comparison,
        "Checks": _checks,
    }
    return Methods(
        {title: write(tables, {**record, "settings": worded(record)}) for title, write in parts.items()}
    )
