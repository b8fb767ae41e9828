"""Motion correction alone, from file to file, as a process to set beside its peers.

Takes the run and a folder, and leaves `moved.nii.gz` there.
"""

import sys
from pathlib import Path, PurePosixPath

import numpy as np

from ml_core.io.images.scan import read_scan
from ml_core.preprocess.images import Image
from ml_core.preprocess.motion import REFERENCE_VOLUMES, estimate_motion, reference_image
from ml_core.preprocess.naming import Names
from ml_core.preprocess.resampling import resample, storage_for
from ml_core.preprocess.writer import Writer


def main(run: Path, folder: Path) -> None:
    scan = read_scan(run)

    def image(index: int) -> Image:
        return Image(scan.volume(index), scan.affine)

    picks = np.linspace(0, scan.volume_count - 1, REFERENCE_VOLUMES).astype(int)
    reference = reference_image([image(index) for index in picks])
    matrices = estimate_motion(scan.volume, scan.volume_count, reference).matrices
    everywhere = reference.with_voxels(np.ones(scan.grid_shape, bool))
    moved, _ = resample(image, matrices, reference.points(), everywhere, storage_for(scan))
    name = PurePosixPath("moved.nii.gz")
    Writer(folder, Names((), ())).run("bold", name, moved, np.moveaxis(moved.stored, -1, 0), {})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
