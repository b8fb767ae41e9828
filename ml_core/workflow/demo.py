"""A synthetic subject, generated from the template and the atlas."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from ml_core.arrays import Array, Floats
from ml_core.findings import Topic, warning
from ml_core.io.morphometry.names import HEAD_SIZE
from ml_core.progress import SILENT, Progress
from ml_core.regions import AAL
from ml_core.signals.template import template, tissue_maps
from ml_core.subject import Subject
from ml_core.values import Confounds, Inputs, Morphometry, Scan
from ml_core.workflow.measuring import with_signals

HEAD_MM3 = 1_500_000.0
DECLINE_STARTS_AT = 45

# One side's volume in mm³ before that age, the change in its logarithm per decade after it,
# and the logarithm's spread between people. Rounded from OASIS-1's unimpaired adults.
_PAIRED = {
    "hippocampus": (4300, -0.055, 0.08),
    "amygdala": (1720, -0.055, 0.09),
    "accumbens-area": (730, -0.09, 0.12),
    "caudate": (3650, 0.0, 0.10),
    "putamen": (5600, -0.05, 0.09),
    "pallidum": (1750, -0.035, 0.10),
    "thalamus": (6900, -0.045, 0.06),
    "ventraldc": (4100, -0.03, 0.06),
    "cerebral-cortex": (245_000, -0.04, 0.04),
    "cerebral-white-matter": (230_000, -0.045, 0.05),
    "lateral-ventricle": (7000, 0.28, 0.35),
    "inf-lat-vent": (430, 0.22, 0.30),
    "cerebellum-white-matter": (14_400, -0.04, 0.10),
}
_UNPAIRED = {
    "3rd-ventricle": (1000, 0.19, 0.20),
    "4th-ventricle": (1700, 0.05, 0.25),
    "wm-hypointensities": (2000, 0.29, 0.35),
    "csf": (1100, 0.08, 0.20),
    "cc_anterior": (1000, -0.055, 0.17),
    "cc_posterior": (940, 0.0, 0.16),
}


def typical_morphometry(age: float, rng: np.random.Generator) -> Morphometry:
    """An unimpaired adult of this age, as FreeSurfer would measure them."""
    decades = max(0.0, age - DECLINE_STARTS_AT) / 10
    head = float(np.exp(rng.normal(0, 0.07)))
    measures = {HEAD_SIZE: HEAD_MM3 * head}
    for structure, (young, change, spread) in (_PAIRED | _UNPAIRED).items():
        volume = young * head * np.exp(change * decades + rng.normal(0, spread))
        for side in ("",) if structure in _UNPAIRED else ("left-", "right-"):
            measures[side + structure] = float(volume * np.exp(rng.normal(0, spread / 3)))
    return Morphometry("synthetic", measures, age)


NAME = "Synthetic demo"
AGE = 55.0  # within the ages of the autism models, the network norms and the dementia grade
TR = 2.0
VOLUMES = 160
GRID = (61, 73, 61)
AFFINE = np.array([[3.0, 0, 0, -90], [0, 3, 0, -126], [0, 0, 3, -72], [0, 0, 0, 1]])

_NETWORKS = (
    ("Calcarine", "Cuneus", "Lingual", "Occipital", "Fusiform"),
    ("Precentral", "Postcentral", "Supp_Motor", "Paracentral", "Rolandic"),
    ("Insula", "Heschl", "Temporal_Sup", "SupraMarginal"),
    ("Frontal_Mid", "Frontal_Inf", "Parietal_Sup"),
    ("Caudate", "Putamen", "Pallidum", "Thalamus"),
    ("Cerebelum", "Vermis"),
)
_NEIGHBOURHOOD_MM = 18
_JERKS_MM = {52: 0.9, 118: -0.7}  # by volume
_BOLD_SHARE = 0.008
_NOISE = 10


def demo_subject(progress: Progress = SILENT, seed: int = 0) -> Subject:
    """A synthetic person, with a run in MNI space and brain measures.

    Parameters
    ----------
    progress : Progress, optional
    seed : int, optional
        Of the random signals.

    Returns
    -------
    Subject
    """
    rng = np.random.default_rng(seed)
    motion = _head_motion(rng)
    voxels = _simulate_voxels(network_signals(rng), motion, rng, progress.part(0, 0.6))
    message = "This subject is synthetic: no person was scanned, and its results mean nothing."
    subject = Subject(
        NAME,
        Inputs(Path(NAME), NAME, find_companions=False),
        Scan(NAME, voxels, AFFINE, tr=TR),
        space="mni",
        tr=TR,
        age=AGE,
        sex="F",
        confounds=Confounds(motion),
        morphometry=replace(typical_morphometry(AGE, rng), name=NAME),
        synthetic=True,
        findings=(warning("synthetic", message, Topic.RUN, Topic.ANATOMY),),
    )
    return with_signals(subject, progress.part(0.6, 1))


def network_signals(rng: np.random.Generator, volumes: int = VOLUMES) -> Floats:
    """Time by region: slow signals shared by networks, neighbours and mirror twins."""
    networks = [np.isin(np.arange(AAL.count), AAL.default_mode)]
    networks += [np.array([name.startswith(n) for name in AAL.names]) for n in _NETWORKS]
    folded = AAL.centres.copy()
    folded[:, 0] = np.abs(folded[:, 0])
    distances = np.linalg.norm(folded[:, None] - folded, axis=-1)
    nearby = np.exp(-0.5 * (distances / _NEIGHBOURHOOD_MM) ** 2)
    nearby /= np.linalg.norm(nearby, axis=0)
    mixing = np.vstack([*networks, nearby, 0.6 * np.eye(AAL.count)])
    sources = ndimage.gaussian_filter1d(rng.standard_normal((volumes, len(mixing))), 1.3, axis=0)
    signals = sources @ mixing
    return np.asarray(signals / signals.std())


def _head_motion(rng: np.random.Generator) -> Floats:
    steps = rng.standard_normal((VOLUMES, 6)) * np.repeat([0.015, 0.0003], 3)
    for volume, size in _JERKS_MM.items():
        steps[volume, 2] += size
    return np.cumsum(steps, axis=0)


def _simulate_voxels(
    signals: Floats, motion: Floats, rng: np.random.Generator, progress: Progress
) -> Array:
    """Simulate a motion-corrected run: the head stays still, and a jerk dims its volume."""
    grey, white, csf, _ = tissue_maps()
    to_template = np.linalg.inv(template().affine) @ AFFINE
    anatomy = ndimage.affine_transform(
        1000 * grey + 720 * white + 1250 * csf, to_template, output_shape=GRID, order=1
    )
    inside = anatomy > 50
    labels = AAL.labels_on(GRID, AFFINE)[inside]
    changes = _BOLD_SHARE * np.pad(signals, ((0, 0), (1, 0)))
    dimming = 0.02 * np.abs(np.diff(motion[:, 2], prepend=0))
    voxels = np.zeros((*GRID, VOLUMES), np.int16, order="F")
    for index in progress.each(range(VOLUMES), "Making the demo subject"):
        gain = 1 + changes[index, labels] - dimming[index]
        voxels[..., index][inside] = anatomy[inside] * gain + rng.normal(0, _NOISE, len(labels))
    return voxels
