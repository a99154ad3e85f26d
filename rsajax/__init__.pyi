# The public names. Each is loaded on first use.

from . import speech as speech
from . import study as study
from .benchmark._run import benchmark_measures as benchmark_measures
from .conditions._protocol import Protocol as Protocol
from .conditions._resampling import Bootstrap as Bootstrap
from .conditions._tokens import Tokens as Tokens
from .encoders._custom import make_encoder as make_encoder
from .encoders._extract import extract as extract
from .encoders._given import add_features as add_features
from .encoders._load import load_encoder as load_encoder
from .engine._pairwise import pairwise as pairwise
from .engine._score_subsets import score_subsets as score_subsets
from .engine._streaming import StreamingCKA as StreamingCKA
from .engine._sweep import sweep as sweep
from .inference._ceiling import noise_ceiling as noise_ceiling
from .inference._groups import bootstrap_groups as bootstrap_groups
from .inference._noise import crossnobis as crossnobis
from .inference._noise import shrinkage_precision as shrinkage_precision
from .inference._permutation import permutation_test as permutation_test
from .inference._probe import probe as probe
from .inference._reliability import split_half as split_half
from .inference._searchlight import searchlight as searchlight
from .io._user_files import read_input as read_input
from .measures._cka import CKA as CKA
from .measures._cka import cka as cka
from .measures._function import make_measure as make_measure
from .measures._inputs import RDM as RDM
from .measures._neighbours import MutualKNN as MutualKNN
from .measures._procrustes import Procrustes as Procrustes
from .measures._procrustes import procrustes as procrustes
from .measures._rsa import RSA as RSA
from .measures._rsa import rdm as rdm
from .measures._rsa import rsa as rsa
from .measures._svcca import SVCCA as SVCCA
from .results._multiple import adjust_p as adjust_p
from .results._result import Result as Result
from .results._saved import load_result as load_result
from .sampling._neighbourhoods import spheres as spheres
from .sampling._subsets import sample_subsets as sample_subsets
from .speech._alignments import read_alignment as read_alignment
from .store._store import Store as Store
from .vision._collect import collect_images as collect_images

__version__: str
