"""Compare representations over millions of condition subsets and bootstrap draws."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that the command line and worker processes start without JAX.
_HOMES = {
    "RDM": "measures._inputs",
    "rdm": "measures._rsa",
    "RSA": "measures._rsa",
    "rsa": "measures._rsa",
    "CKA": "measures._cka",
    "cka": "measures._cka",
    "Procrustes": "measures._procrustes",
    "procrustes": "measures._procrustes",
    "Store": "data._store",
    "Tokens": "data._tokens",
    "read_input": "data._user_files",
    "Bootstrap": "engine._resampling",
    "Protocol": "engine._protocol",
    "Result": "engine._result",
    "load_result": "engine._saved",
    "sample_subsets": "engine._subsets",
    "score_subsets": "engine._score_subsets",
    "sweep": "engine._sweep",
    "adjust_p": "inference._multiple",
    "bootstrap_groups": "inference._groups",
    "crossnobis": "inference._noise",
    "shrinkage_precision": "inference._noise",
    "noise_ceiling": "inference._ceiling",
    "permutation_test": "inference._permutation",
    "split_half": "inference._reliability",
    "read_alignment": "speech._alignments",
    "extract": "encoders._extract",
    "load_encoder": "encoders._load",
    "make_encoder": "encoders._custom",
    "add_features": "encoders._given",
}
__all__ = [
    "CKA",
    "RDM",
    "RSA",
    "Bootstrap",
    "Procrustes",
    "Protocol",
    "Result",
    "Store",
    "Tokens",
    "add_features",
    "adjust_p",
    "bootstrap_groups",
    "cka",
    "crossnobis",
    "extract",
    "load_encoder",
    "load_result",
    "make_encoder",
    "noise_ceiling",
    "permutation_test",
    "procrustes",
    "rdm",
    "read_alignment",
    "read_input",
    "rsa",
    "sample_subsets",
    "score_subsets",
    "shrinkage_precision",
    "speech",
    "split_half",
    "sweep",
]

if TYPE_CHECKING:
    from rsajax import speech
    from rsajax.data._store import Store
    from rsajax.data._tokens import Tokens
    from rsajax.data._user_files import read_input
    from rsajax.encoders._custom import make_encoder
    from rsajax.encoders._extract import extract
    from rsajax.encoders._given import add_features
    from rsajax.encoders._load import load_encoder
    from rsajax.engine._protocol import Protocol
    from rsajax.engine._resampling import Bootstrap
    from rsajax.engine._result import Result
    from rsajax.engine._saved import load_result
    from rsajax.engine._score_subsets import score_subsets
    from rsajax.engine._subsets import sample_subsets
    from rsajax.engine._sweep import sweep
    from rsajax.inference._ceiling import noise_ceiling
    from rsajax.inference._groups import bootstrap_groups
    from rsajax.inference._multiple import adjust_p
    from rsajax.inference._noise import crossnobis, shrinkage_precision
    from rsajax.inference._permutation import permutation_test
    from rsajax.inference._reliability import split_half
    from rsajax.measures._cka import CKA, cka
    from rsajax.measures._inputs import RDM
    from rsajax.measures._procrustes import Procrustes, procrustes
    from rsajax.measures._rsa import RSA, rdm, rsa
    from rsajax.speech._alignments import read_alignment


def __getattr__(name: str) -> Any:
    if name == "speech":
        return _import_module("rsajax.speech")
    if name not in _HOMES:
        raise AttributeError(f"module 'rsajax' has no attribute {name!r}")
    globals()[name] = getattr(_import_module(f"rsajax.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
