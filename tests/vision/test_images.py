"""Images as people have them, seen through the pixel baseline."""

import numpy as np
import pytest
from PIL import Image

import rsajax
from tests.definitions import assert_close
from tests.vision.tiny import picture

RGB = picture(8, 8)
GREY, MASK = RGB[..., 0], RGB[..., 1] > 127
AS_GREY, OVER_WHITE = GREY[..., None].repeat(3, axis=2), np.where(MASK[..., None], RGB, 255)


def seen(image):
    return 255 * rsajax.load_encoder("pixels-8").features(image).reshape(8, 8, 3)


def palette():
    image = Image.frombytes("P", (8, 8), (np.arange(64) + 1).astype(np.uint8) * MASK.ravel())
    image.putpalette([9, 9, 9, *RGB.ravel().tolist()])
    return image


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    return exif


@pytest.mark.parametrize(
    ("name", "image", "options", "expected"),
    [
        ("rgb.bmp", Image.fromarray(RGB), {}, RGB),
        ("grey.png", Image.fromarray(GREY), {}, AS_GREY),
        ("binary.png", Image.fromarray(MASK), {}, 255 * MASK[..., None].repeat(3, axis=2)),
        ("rgba.png", Image.fromarray(np.dstack([RGB, np.uint8(255) * MASK])), {}, OVER_WHITE),
        ("palette.png", palette(), {"transparency": 0}, OVER_WHITE),
        ("palette.gif", palette(), {}, np.where(MASK[..., None], RGB, 9)),
        ("cmyk.tif", Image.fromarray(RGB).convert("CMYK"), {}, RGB),
        ("turned.png", Image.fromarray(np.rot90(RGB)), {"exif": turned()}, RGB),
        ("turned.tif", Image.fromarray(np.rot90(RGB)), {"exif": turned()}, RGB),
        *(
            (f"deep.{kind}", Image.fromarray(GREY * np.uint16(257)), {}, AS_GREY)
            for kind in ("png", "tif", "pgm")
        ),
        ("float.tif", Image.fromarray(GREY / np.float32(255)), {}, AS_GREY),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_seen_as_a_viewer_shows_it(tmp_path, name, image, options, expected):
    image.save(tmp_path / name, **options)
    assert_close(seen(tmp_path / name), expected, 1e-3)


def test_a_turned_photograph(tmp_path):
    ramp = np.linspace(0, 255, 8).astype(np.uint8)[:, None, None] * np.ones((8, 8, 3), np.uint8)
    Image.fromarray(np.rot90(ramp)).save(tmp_path / "a.jpg", exif=turned(), quality=100)
    assert np.abs(seen(tmp_path / "a.jpg") - ramp).max() < 3


def test_arrays():
    for array in (RGB, RGB / 255, RGB * np.uint16(257)):
        assert_close(seen(array), RGB, 1e-3)
    assert_close(seen(GREY[..., None]), AS_GREY, 1e-3)
    assert rsajax.load_encoder("pixels").features(picture()).shape == (1, 64 * 64 * 3)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (RGB.astype(float), "floats from 0 to 1"),
        (RGB.astype(int), "these int64 are not"),
        (np.full((8, 8), np.nan), "floats from 0 to 1"),
        (RGB.T, r"not \(3, 8, 8\)"),
        (np.zeros((1, 999)), "too thin"),
        ("absent.png", "absent.png: No such file"),
        (__file__, "it is none of PNG, JPEG"),
    ],
    ids=range(7),
)
def test_what_is_no_image_is_refused(image, message):
    with pytest.raises(ValueError, match=message):
        seen(image)
