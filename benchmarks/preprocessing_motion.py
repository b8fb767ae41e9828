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
from ml_core.preprocess.parallel import map_volumes
from ml_core.preprocess.resampling import Resampler, storage_for
from ml_core.preprocess.writer import Writer
from ml_core.progress import SILENT


def main(run: Path, folder: Path) -> None:
    scan = read_scan(run)
    picks = np.linspace(0, scan.volume_count - 1, REFERENCE_VOLUMES).astype(int)
    reference = reference_image([Image(scan.volume(index), scan.affine) for index in picks])
    matrices = estimate_motion(scan.volume, scan.volume_count, reference).matrices
    everywhere, storage = np.ones(scan.grid_shape, bool), storage_for(scan)
    resampler = Resampler(reference, matrices, reference.points(), everywhere, storage)
    moved = map_volumes(
        lambda index: resampler.stored(scan.volume(index), index), scan.volume_count, SILENT, ""
    )
    like = storage.blank(reference, scan.volume_count, scan.tr)
    Writer(folder, Names((), ())).run("bold", PurePosixPath("moved.nii.gz"), like, moved, {})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
