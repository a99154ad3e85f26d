"""The default protocol for vowels."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

from rsajax.conditions._protocol import Protocol
from rsajax.measures._cka import CKA
from rsajax.measures._measure import Measure
from rsajax.measures._procrustes import Procrustes
from rsajax.measures._rsa import RSA


def bark(hertz: np.ndarray) -> np.ndarray:
    """Frequencies on the Bark scale."""
    return 26.81 * hertz / (1960 + hertz) - 0.53


def mel(hertz: np.ndarray) -> np.ndarray:
    """Frequencies on the mel scale."""
    return 2595 * np.log10(1 + hertz / 700)


SCALES = {"bark": bark, "hz": None, "mel": mel, "log": np.log}
PROTOCOL = Protocol(
    aggregate=("mean", "median"), reference_transform=bark, standardize_reference="subset", min_tokens=10
)
MEASURES: Mapping[str, Measure] = MappingProxyType(
    {"rsa": RSA(distance=("cosine", "euclidean")), "cka": CKA(), "procrustes": Procrustes()}
)
