"""Writes a registration's transforms, and the pictures by which a person can judge it."""

import numpy as np

from ml_core.preprocess.images import Image, apply_affine
from ml_core.preprocess.native import NativeRun
from ml_core.preprocess.normalisation import Normalisation
from ml_core.preprocess.target import SPACE, template_mask
from ml_core.preprocess.writer import Writer


def write_registration(
    native: NativeRun, found: Normalisation, grid: Image, writer: Writer
) -> None:
    """Write them for the MNI grid `grid`. Nothing that resampling needs is made here."""
    reference = native.defaced(native.corrected.voxels)
    stripped = reference.with_voxels(reference.voxels * found.brain.voxels)
    writer.step("brain", "Brain extraction: mean image", "native", reference, stripped)
    _write_t1(found, reference, writer)
    points = found.warp.to_moving(grid.points())
    before, after = (grid.with_voxels(reference.at(each)) for each in (grid.points(), points))
    writer.step("normalisation", "Normalisation: mean image", "mni", before, after)

    # These two start from the reference as it was acquired, so they include its distortion.
    acquired, restored = points, reference.points()
    if (distortion := native.distortion) is not None:
        acquired, restored = distortion.displaced(points), distortion.restored(restored)
    name = writer.func(f"from-boldref_to-{SPACE}_mode-image_xfm.nii.gz")
    writer.displacement("boldref_to_mni", name, grid, acquired)
    name = writer.func(f"from-{SPACE}_to-boldref_mode-image_xfm.nii.gz")
    writer.displacement("mni_to_boldref", name, reference, found.warp.to_fixed(restored))


def _write_t1(found: Normalisation, reference: Image, writer: Writer) -> None:
    """Write the T1 and its transforms. A failed coregistration is shown too, to explain why."""
    if found.t1 is None or found.coregistration is None:
        return
    head, names = found.t1.head, writer.names
    by_header, moved = (
        head.with_voxels(reference.at(apply_affine(matrix, head.points())))
        for matrix in (np.eye(4), found.coregistration)
    )
    writer.step("coregistration", "Coregistration: mean image", "native", by_header, moved)
    writer.image("t1_native", names.of_run("figures", "space-T1w_desc-brain_T1w.nii.gz"), head)
    if found.t1_warp is None:
        return
    name = writer.func("from-boldref_to-T1w_mode-image_desc-coreg_xfm.txt")
    writer.matrices("boldref_to_t1", name, [found.coregistration])
    grid, warp = template_mask(), found.t1_warp
    points = warp.to_moving(grid.points())
    name = names.of_t1(f"space-{SPACE}_desc-preproc_T1w.nii.gz")
    writer.image("t1", name, grid.with_voxels(head.at(points)), {"SkullStripped": True})
    name = names.of_t1(f"from-T1w_to-{SPACE}_mode-image_xfm.nii.gz")
    writer.displacement("t1_to_mni", name, grid, points)
    name = names.of_t1(f"from-{SPACE}_to-T1w_mode-image_xfm.nii.gz")
    writer.displacement("mni_to_t1", name, head, warp.to_fixed(head.points()))
