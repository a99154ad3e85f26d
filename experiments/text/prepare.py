"""WordNet's definitions of nouns as a table of texts, and the distances between their categories as an RDM.

A category is one of the lexicographers' files, such as noun.animal. Two categories are as far apart as their
sampled nouns are on average, in steps through WordNet's hierarchy of hypernyms.
"""

import argparse
from functools import cache
from pathlib import Path

import pandas as pd

# The files from number 4. Number 3 holds the few most general nouns.
CATEGORIES = """act animal artifact attribute body cognition communication event feeling food group location
motive object person phenomenon plant possession process quantity relation shape state substance time"""
EACH = 40


def nouns(path):
    """Each line has an offset, a file's number, the words, the pointers, and after a bar the gloss."""
    names, rows = dict(enumerate(CATEGORIES.split(), 4)), {}
    for line in path.read_text("utf-8").splitlines():
        if not line.startswith(" "):  # the licence
            head, _, gloss = line.partition(" | ")
            fields = head.split()
            parents = [fields[k + 1] for k, own in enumerate(fields) if own in ("@", "@i")]
            rows[fields[0]] = gloss.partition('; "')[0].strip(), names.get(int(fields[1])), parents
    return pd.DataFrame.from_dict(rows, "index", columns=["text", "label", "parents"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nouns", type=Path, help="WordNet 3.0's data.noun")
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    table = nouns(options.nouns)

    @cache
    def ancestors(noun):
        """With the fewest steps to each."""
        found = [item for parent in table.at[noun, "parents"] for item in ancestors(parent).items()]
        return {name: steps + 1 for name, steps in sorted(found, key=lambda own: -own[1])} | {noun: 0}

    chosen = table.dropna().drop_duplicates("text").groupby("label").sample(EACH, random_state=0)
    above, labels = list(map(ancestors, chosen.index)), chosen["label"].to_numpy()
    steps = pd.DataFrame([[min(a[k] + b[k] for k in a.keys() & b.keys()) for b in above] for a in above])
    means = steps.groupby(labels).mean().T.groupby(labels).mean()
    options.out.mkdir(parents=True, exist_ok=True)
    chosen[["text", "label"]].to_csv(options.out / "definitions.csv", index=False)
    means.where(means.index.to_numpy()[:, None] != means.columns.to_numpy(), 0).round(6).to_csv(
        options.out / "hierarchy.csv"
    )
