"""The stimuli of the dSprites experiment."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from experiments.vision import sprites


def test_each_factor_has_unit_variance_and_orientation_closes_its_circle():
    levels = pd.DataFrame(np.indices(sprites.GRID).reshape(5, -1).T, columns=list(sprites.LEVELS))
    table = sprites.factors(levels)
    groups = (sprites.SHAPES, ("cos", "sin"), ("scale",), ("x",), ("y",))
    assert [table[list(group)].var().sum() for group in groups] == pytest.approx([1] * 5, abs=1e-3)
    assert np.allclose(table[levels["orientation"] == 0], table[levels["orientation"] == 39])


@pytest.mark.parametrize("shape", range(3))
def test_a_rendered_sprite_follows_its_factors(shape):
    small, large, moved = (sprites.render(shape, scale, 1, x, 0) for scale, x in ((0.5, 0), (1, 0), (1, 1)))
    assert large.sum() / small.sum() == pytest.approx(4, rel=0.1)
    assert np.array_equal(np.roll(large, 31, axis=1), moved)
    assert not np.array_equal(large, sprites.render(shape, 1, 0, 0, 0))


def test_a_file_in_the_layout_of_dsprites_is_read_by_its_factors(tmp_path, rng):
    levels = sprites.sample(5, 3, seed=0)
    images, order = rng.integers(0, 2, (15, 64, 64), np.uint8), rng.permutation(15)
    classes = np.pad(levels.to_numpy(), ((0, 0), (1, 0)))
    np.savez_compressed(tmp_path / "d.npz", imgs=images[order], latents_classes=classes[order], metadata={})
    table = pd.read_csv(sprites.write(tmp_path, levels, tmp_path / "d.npz"))
    assert np.array_equal([np.asarray(Image.open(tmp_path / name)) for name in table["image"]], images)
    with pytest.raises(ValueError, match="not laid out as dSprites is"):
        sprites.read(tmp_path / "d.npz", sprites.sample(5, 3, seed=1))
