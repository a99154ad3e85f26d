"""A checkpoint's image preprocessing: resize, crop the centre, and normalise."""

import re
from typing import Any

import numpy as np
from PIL import Image

from rsajax.encoders._ports._family import require

# What each processor of transformers does where its config is silent.
COMMON: dict[str, Any] = {"size": 224, "crop_size": 224, "rescale_factor": 1 / 255}
COMMON |= dict.fromkeys(["do_resize", "do_rescale", "do_normalize"], True)
DEFAULTS: dict[str, dict[str, Any]] = {
    "ViT": {"resample": 2, "do_center_crop": False, "image_mean": 0.5, "image_std": 0.5},
    "Bit": {
        "resample": 3,
        "do_center_crop": True,
        "image_mean": [0.48145466, 0.4578275, 0.40821073],
        "image_std": [0.26862954, 0.26130258, 0.27577711],
    },
}


def _shape(size: Any) -> tuple[int, int]:
    height, width = (size["height"], size["width"]) if isinstance(size, dict) else np.broadcast_to(size, 2)
    return int(height), int(width)


class Processor:
    def __init__(self, given: dict[str, Any], usual: str) -> None:
        named = given.get("image_processor_type") or given.get("feature_extractor_type") or usual
        kind = re.sub("(ImageProcessor|FeatureExtractor).*", "", str(named))
        require("the image processor", kind, tuple(DEFAULTS))
        settings = COMMON | DEFAULTS[kind] | {key: value for key, value in given.items() if value is not None}
        require("do_resize", settings["do_resize"], (True,))
        size = settings["size"]
        size = {"shortest_edge": size} if kind == "Bit" and isinstance(size, int) else size
        try:
            by_edge = isinstance(size, dict) and size.keys() == {"shortest_edge"}
            self._edge = int(size["shortest_edge"]) if by_edge else None
            self._size = (self._edge, self._edge) if self._edge else _shape(size)
            self.shape = _shape(settings["crop_size"]) if settings["do_center_crop"] else self._size
            self._filter = Image.Resampling(settings["resample"])
            self._scale = float(settings["rescale_factor"]) if settings["do_rescale"] else 1.0
            moments = (settings["image_mean"], settings["image_std"]) if settings["do_normalize"] else (0, 1)
            self._mean, self._std = (np.broadcast_to(np.asarray(value, np.float32), 3) for value in moments)
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"its image processor has a setting that rsajax cannot read: {error}") from None
        if (by_edge and not settings["do_center_crop"]) or np.greater(self.shape, self._size).any():
            raise ValueError(
                "its image processor pads images, or leaves them of any shape; rsajax does neither"
            )
        self.settings: dict[str, Any] = {"shortest_edge": self._edge, "size": self._size, "crop": self.shape}
        self.settings |= {"resample": int(self._filter), "rescale_factor": self._scale}
        self.settings |= {"image_mean": self._mean.tolist(), "image_std": self._std.tolist()}

    def __call__(self, image: Image.Image) -> np.ndarray:
        """[height, width, 3], from 8-bit RGB."""
        height, width = self._size
        if self._edge:
            width, height = (self._edge * side // min(image.size) for side in image.size)
        top, left = (height - self.shape[0]) // 2, (width - self.shape[1]) // 2
        resized = np.asarray(image.resize((width, height), self._filter))
        pixels = resized[top : top + self.shape[0], left : left + self.shape[1]] * self._scale
        return (pixels.astype(np.float32) - self._mean) / self._std
