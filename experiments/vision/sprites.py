"""The study of sprites and their factors: from the dSprites file, or else rendered from the same factors."""

import argparse
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

import rsajax

MODELS = "google/vit-base-patch16-224", "facebook/dinov2-small"
RENDERED = (
    "The sprites are synthetic: rsajax rendered them from the factors of dSprites, with outlines of its own."
)
REAL = "The sprites are a sample of dSprites, by Matthey, Higgins, Hassabis and Lerchner (2017)."
SIDE, SHAPES = 64, ("square", "ellipse", "heart")
LEVELS = {
    "shape": np.arange(3),
    "scale": np.linspace(0.5, 1, 6),
    "orientation": np.linspace(0, 2 * np.pi, 40),
    "x": np.linspace(0, 1, 32),
    "y": np.linspace(0, 1, 32),
}
GRID = tuple(map(len, LEVELS.values()))
NEIGHBOURS = np.pad(np.indices((3, 3, 3)).reshape(3, -1).T - 1, ((0, 0), (2, 0)))


def sample(categories, tokens, seed):
    """Each image's category, and its level of each factor.

    A category is a random point of the grid. Its tokens lie within a step of it in orientation, x and y.
    """
    random, rows, taken = np.random.RandomState(seed), [], set()
    while len(rows) < categories:
        centre = random.randint([0, 0, 0, 1, 1], [3, 6, 39, 31, 31])
        own = centre + NEIGHBOURS[random.choice(len(NEIGHBOURS), tokens, replace=False)]
        own[:, 2] %= 39  # the last orientation is the first again
        if taken.isdisjoint(places := set(map(tuple, own))):
            rows.append(own)
            taken |= places
    labels = pd.Index([f"s{number:03d}" for number in range(categories)], name="label").repeat(tokens)
    return pd.DataFrame(np.vstack(rows), labels, list(LEVELS))


def factors(levels):
    """Shape is one-hot, and orientation a point on a circle. Each factor has variance 1 on the grid."""
    values = {name: LEVELS[name][levels[name]] for name in LEVELS}
    table = {name: (values["shape"] == k) / np.sqrt(2 / 3) for k, name in enumerate(SHAPES)}
    table |= {"cos": np.cos(values["orientation"]), "sin": np.sin(values["orientation"])}
    table |= {name: values[name] / LEVELS[name].std() for name in ("scale", "x", "y")}
    return pd.DataFrame(table, levels.index)


def render(shape, scale, orientation, x, y):
    """Synthetic, and white on black. The outlines and their sizes are ours, not those of dSprites."""
    down, right = np.indices((SIDE, SIDE)) + 0.5
    turned = (right - 16.5 - 31 * x + 1j * (16.5 + 31 * y - down)) * np.exp(-1j * orientation) / scale
    u, v = turned.real, turned.imag
    if SHAPES[shape] == "square":
        return np.maximum(abs(u), abs(v)) <= 11
    if SHAPES[shape] == "ellipse":
        return (u / 14) ** 2 + (v / 7) ** 2 <= 1
    u, v = u / 10, v / 10 + 0.25
    return (u**2 + v**2 - 1) ** 3 <= u**2 * v**3


def read(path, levels):
    """Only the chosen images are kept: all of them take 3 GB. The file's pickled metadata is never read."""
    with zipfile.ZipFile(path) as archive:
        classes = np.load(archive.open("latents_classes.npy"))[:, 1:]  # after the one colour
        rows = pd.MultiIndex.from_arrays(classes.T).get_indexer(pd.MultiIndex.from_frame(levels))
        with archive.open("imgs.npy") as file:
            np.lib.format.read_magic(file)
            shape, transposed, dtype = np.lib.format.read_array_header_1_0(file)
            if shape != (len(classes), SIDE, SIDE) or transposed or dtype != np.uint8 or rows.min() < 0:
                raise ValueError(f"{path} is not laid out as dSprites is")
            start, images = file.tell(), np.empty((len(rows), SIDE, SIDE), bool)
            for number in np.argsort(rows):
                file.seek(start + int(rows[number]) * SIDE**2)
                images[number] = np.frombuffer(file.read(SIDE**2), np.uint8).reshape(SIDE, SIDE)
    return images


def write(folder, levels, dsprites=None):
    """PNG files and `factors.csv`."""
    values = zip(*(LEVELS[name][levels[name]] for name in LEVELS), strict=True)
    images = read(dsprites, levels) if dsprites else [render(*own) for own in values]
    names = ["-".join(map(str, own)) + ".png" for own in levels.to_numpy()]
    folder.mkdir(parents=True, exist_ok=True)
    for name, image in zip(names, images, strict=True):
        Image.fromarray(image).save(folder / name)
    factors(levels).assign(image=names).to_csv(folder / "factors.csv")
    return folder / "factors.csv"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--dsprites", type=Path, help="dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz")
    parser.add_argument("--categories", type=int, default=40)
    parser.add_argument("--tokens", type=int, default=6, help="images of each category, up to 27")
    options = parser.parse_args()
    print(note := REAL if options.dsprites else RENDERED)
    images, store = options.out / "sprites", options.out / "store"
    table = write(images, sample(options.categories, options.tokens, seed=0), options.dsprites)
    rsajax.collect_images(images, store, table=table)
    for name in ("pixels", *MODELS, *(f"{name}:untrained-0" for name in MODELS)):
        rsajax.extract(store, rsajax.load_encoder(name))
    study = {"title": "The geometry of sprites", "note": note, "stores": [store], "sizes": [5, 12, 24]}
    study |= {"headline": 12, "measures": ["rsa:distance=cosine/euclidean", "cka", "procrustes"]}
    print(*rsajax.study.run(study, options.out / "study").verdicts, sep="\n\n")


if __name__ == "__main__":
    main()
