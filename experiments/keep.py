"""Copy a study's small tables into a folder of results, and a figure of its report into the manual."""

import argparse
import base64
import re
from pathlib import Path

import pandas as pd

FIGURES = Path(__file__).parents[1] / "docs/figures"
PICTURE = re.compile(r'<figure id="figure-(\w+)".*?base64,([^"]+)"')
TABLES = """inventory anchors rankings verdicts effects displacements specifications composition count gains
percentile diagnostic layer_rules agreement identification reliability coverage decodability
floors scores orders measure_gaps group_scores layer_share slopes distance_slopes ranks"""

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--figure", help="such as displacements or layers")
    options = parser.parse_args()
    options.results.mkdir(exist_ok=True)
    for name in TABLES.split():
        if (path := options.study / f"tables/{name}.parquet").exists():
            table = pd.read_parquet(path)
            observed = table.query("draw == 0").drop(columns="draw") if "draw" in table else table
            observed.to_csv(options.results / f"{name}.csv", index=False, float_format="%.4g")
    for name, data in PICTURE.findall((options.study / "report.html").read_text("utf-8")):
        if name == options.figure:
            (FIGURES / f"{options.results.resolve().parent.name}-{name}.png").write_bytes(
                base64.b64decode(data)
            )
