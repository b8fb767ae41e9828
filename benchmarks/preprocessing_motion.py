"""Motion correction alone, from file to file, as a process to set beside its peers.

Takes the run's path and the output's.
"""

import sys
from pathlib import Path

import nibabel as nib
import numpy as np

from ml_core.io.images.scan import read_scan
from ml_core.preprocess.images import Image
from ml_core.preprocess.motion import REFERENCE_VOLUMES, estimate_motion, reference_image
from ml_core.preprocess.parallel import map_volumes
from ml_core.preprocess.resampling import Resampler, storage_for
from ml_core.progress import SILENT


def main(run: Path, output: Path) -> None:
    scan = read_scan(run)
    picks = np.linspace(0, scan.volume_count - 1, REFERENCE_VOLUMES).astype(int)
    reference = reference_image([Image(scan.volume(index), scan.affine) for index in picks])
    matrices = estimate_motion(scan.volume, scan.volume_count, reference).matrices
    everywhere, storage = np.ones(scan.grid_shape, bool), storage_for(scan)
    resampler = Resampler(reference, matrices, reference.points(), everywhere, storage)
    moved = map_volumes(
        lambda index: resampler.stored(scan.volume(index), index), scan.volume_count, SILENT, ""
    )
    image = nib.Nifti1Image(np.stack([volume.T for volume in moved]).T, scan.affine)
    image.header.set_slope_inter(storage.slope, 0)
    image.to_filename(output)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
