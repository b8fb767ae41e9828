"""A made-up brain, and a stand-in for the network that labels it by brightness and side."""

import nibabel as nib
import numpy as np

from ml_core.anatomy.labels import label_names

SHAPE = (140, 170, 124)
# FreeSurfer's left and right labels, and the brightness that they share.
TISSUES = {
    "cortex": (1030, 2030, 120),
    "white": (2, 41, 200),
    "ventricle": (4, 43, 30),
    "thalamus": (10, 49, 160),
    "hippocampus": (17, 53, 100),
    "horn": (5, 44, 50),
}
HIPPOCAMPUS_MM = 28, -10, -22


def brain(shape=SHAPE, left_hippocampus=1.0):
    """Brightness and labels along R, A, S. The ventricles lie above the hippocampi."""
    scale = np.divide(shape, SHAPE)
    x, y, z = (
        (axis - size // 2) / by
        for axis, size, by in zip(np.ogrid[tuple(map(slice, shape))], shape, scale, strict=True)
    )
    image, labels = np.zeros(shape, np.float32), np.zeros(shape, np.int16)

    def paint(tissue, centre, radii, left_share=1.0):
        left, right, brightness = TISSUES[tissue]
        offsets = abs(x) - centre[0], y - centre[1], z - centre[2]
        reach = sum((offset / radius) ** 2 for offset, radius in zip(offsets, radii, strict=True))
        inside = reach < np.where(x < 0, left_share ** (2 / 3), 1)
        image[inside] = brightness
        labels[inside] = np.broadcast_to(np.where(x < 0, left, right), shape)[inside]

    paint("cortex", (0, 0, 0), (66, 80, 57))
    paint("white", (0, 0, 0), (56, 70, 47))
    paint("ventricle", (12, 0, 18), (7, 35, 9))
    paint("thalamus", (13, 0, -3), (10, 15, 10))
    paint("horn", (40, -10, -22), (3, 12, 4))
    paint("hippocampus", HIPPOCAMPUS_MM, (7, 17, 7), left_hippocampus)
    return image, labels


def save(path, image, axes="RAS"):
    affine = nib.affines.from_matvec(np.eye(3), -(np.array(image.shape) // 2))
    turn = nib.orientations.ornt_transform(*map(nib.orientations.axcodes2ornt, ("RAS", axes)))
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(image.astype(np.uint8), affine).as_reoriented(turn).to_filename(path)
    return path


def predict(cube, box, progress):
    """As MindSnap does, it takes the first axis to run towards the left."""
    rows = list(label_names())
    brightness = np.rint(cube * (200 / 10 / cube.max())).astype(np.uint8)
    sides = np.zeros((2, 21), np.uint8)
    for left, right, level in TISSUES.values():
        sides[:, level // 10] = rows.index(right), rows.index(left)
    middle = len(cube) // 2 + 1
    classes = np.concatenate([sides[0][brightness[:middle]], sides[1][brightness[middle:]]])
    return classes, np.full(cube.shape, 240, np.uint8)
