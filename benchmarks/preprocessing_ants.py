"""The peer: ANTsPy and nilearn from a raw run to regional series, on every core.

Takes the run and a folder, leaves the motion-corrected run there, and prints that step's time.
"""

import json
import sys
import time
from pathlib import Path

import ants
from nilearn.maskers import NiftiLabelsMasker

from ml_core.files import RESOURCES


def main(run: str, folder: Path) -> None:
    raw = ants.image_read(run)
    start = time.perf_counter()
    moved = ants.motion_correction(raw, type_of_transform="BOLDRigid")["motion_corrected"]
    seconds = time.perf_counter() - start
    moved.to_file(str(folder / "moved.nii"))

    mean = ants.n4_bias_field_correction(ants.get_average_of_timeseries(moved))
    template = ants.image_read(str(RESOURCES / "template" / "t1.nii.gz"))
    transforms = ants.registration(template, mean, "SyN")["fwdtransforms"]
    grid = ants.resample_image(template, (3, 3, 3))
    ants.apply_transforms(grid, moved, transforms, imagetype=3).to_file(str(folder / "mni.nii"))
    atlas = RESOURCES / "atlas" / "aal.nii.gz"
    NiftiLabelsMasker(atlas, standardize=None).fit_transform(folder / "mni.nii")
    print(json.dumps({"motion_seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
