"""The 92 images of Kriegeskorte et al. (2008), and what brains and people make of them.

The folder needs the .mat files of demos/92imageData in github.com/rsagroup/rsatoolbox. Its folder algonauts
needs fmri_IT_RDMs.npz and fmri_EVC_RDMs.npz, of the same 92 images, from github.com/cvai-roig-lab/Net2Brain.
"""

import numpy as np
import pandas as pd
from scipy.io import loadmat

import rsajax

SUPPLEMENT = "Kriegeskorte_Neuron2008_supplementalData.mat"


def stimuli(folder):
    """A row for each image, with the `image` itself, its `animacy`, `kind` and `category`."""
    table = pd.DataFrame(loadmat(folder / SUPPLEMENT, simplify_cells=True)["stimuli_92objs"])
    animate = table["animal"] == 1
    kinds = np.select([table["face"] == 1, animate], ["faces", "bodies"], "objects")
    return table.assign(animacy=np.where(animate, "animate", "inanimate"), kind=kinds)


def monkey_and_human(folder):
    """The two RDMs of IT in that paper's first figure. The human one is a mean over 4 people."""
    rdms = rsajax.read_input(folder / SUPPLEMENT)
    return rdms["mIT_674neurons"], rdms["hITvisStim_316vx"]


def people(folder):
    """An RDM for each person: 15 in each part of the cortex, and 16 who judged the images."""
    judges = rsajax.read_input(folder / "92_behavRDMs.mat").values()
    regions = {name: rsajax.read_input(folder / f"algonauts/fmri_{name}_RDMs.npz") for name in ("IT", "EVC")}
    return regions | {"judgements": rsajax.RDM(np.array([judge.distances for judge in judges]))}
