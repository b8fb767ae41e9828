"""A synthetic subject, generated from the template and the atlas."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from ml_core.arrays import Array, Floats
from ml_core.findings import warning
from ml_core.models.severity.typical import typical_morphometry
from ml_core.progress import SILENT, Progress
from ml_core.regions import DMN_REGIONS, REGION_COUNT, REGION_NAMES
from ml_core.signals import atlas
from ml_core.subject import Subject
from ml_core.values import Confounds, Inputs, Scan
from ml_core.workflow.measuring import with_signals

NAME = "Synthetic demo"
AGE = 34.0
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
    rng = np.random.default_rng(seed)
    motion = _head_motion(rng)
    voxels = _painted(network_signals(rng), motion, rng, progress.part(0, 0.6))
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
        findings=(warning("synthetic", message),),
    )
    return with_signals(subject, progress.part(0.6, 1))


def network_signals(rng: np.random.Generator, volumes: int = VOLUMES) -> Floats:
    """Time by region: slow signals shared by networks, neighbours and mirror twins."""
    networks = [np.isin(np.arange(REGION_COUNT), DMN_REGIONS)]
    networks += [np.array([name.startswith(n) for name in REGION_NAMES]) for n in _NETWORKS]
    folded = atlas.region_centres().copy()
    folded[:, 0] = np.abs(folded[:, 0])
    distances = np.linalg.norm(folded[:, None] - folded, axis=-1)
    nearby = np.exp(-0.5 * (distances / _NEIGHBOURHOOD_MM) ** 2)
    nearby /= np.linalg.norm(nearby, axis=0)
    mixing = np.vstack([*networks, nearby, 0.6 * np.eye(REGION_COUNT)])
    sources = ndimage.gaussian_filter1d(rng.standard_normal((volumes, len(mixing))), 1.3, axis=0)
    signals = sources @ mixing
    return np.asarray(signals / signals.std())


def _head_motion(rng: np.random.Generator) -> Floats:
    steps = rng.standard_normal((VOLUMES, 6)) * np.repeat([0.015, 0.0003], 3)
    for volume, size in _JERKS_MM.items():
        steps[volume, 2] += size
    return np.cumsum(steps, axis=0)


def _painted(
    signals: Floats, motion: Floats, rng: np.random.Generator, progress: Progress
) -> Array:
    """As after motion correction: the head stays still, and a jerk only dims its volume."""
    grey, white, csf, _ = atlas.tissue_maps()
    to_template = np.linalg.inv(atlas.template().affine) @ AFFINE
    anatomy = ndimage.affine_transform(
        1000 * grey + 720 * white + 1250 * csf, to_template, output_shape=GRID, order=1
    )
    inside = anatomy > 50
    labels = atlas.labels_on(GRID, AFFINE)[inside]
    changes = _BOLD_SHARE * np.pad(signals, ((0, 0), (1, 0)))
    dimming = 0.02 * np.abs(np.diff(motion[:, 2], prepend=0))
    voxels = np.zeros((*GRID, VOLUMES), np.int16, order="F")
    for index in progress.each(range(VOLUMES), "Making the demo subject"):
        gain = 1 + changes[index, labels] - dimming[index]
        voxels[..., index][inside] = anatomy[inside] * gain + rng.normal(0, _NOISE, len(labels))
    return voxels
