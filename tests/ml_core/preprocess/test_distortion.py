"""Distortion correction, against planted fields and real field maps."""

import json
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest

from benchmarks.planted_field import KINDS, Planted, mean_error
from ml_core.findings import InputError, Topic, bearing_on
from ml_core.io.fieldmaps.reader import read_fieldmap
from ml_core.io.fieldmaps.search import fieldmaps_for
from ml_core.io.images.scan import read_scan
from ml_core.preprocess.distortion.alignment import Head
from ml_core.preprocess.distortion.estimation import OtherHead, estimate_distortion
from ml_core.preprocess.distortion.field import Distortion
from ml_core.preprocess.distortion.pairs import fit_pair
from ml_core.preprocess.images import Image
from ml_core.workflow.opening import open_subject
from ml_core.workflow.preparing import preprocess_subject
from tests.ml_core.io.samples import codes


def mean_of(scan):
    return Image(scan.scaled(scan.stored).mean(axis=3), scan.affine)


def turn(path, order, signs):
    """Store an image in another axis order."""
    image, sidecar = nib.load(path, mmap=False), json.loads(path.with_suffix(".json").read_text())
    image.as_reoriented(np.c_[order, signs]).to_filename(path)
    if direction := sidecar.get("PhaseEncodingDirection"):
        is_backward = direction.endswith("-") == (signs[1] > 0)
        sidecar["PhaseEncodingDirection"] = "ijk"[order[1]] + ("-" if is_backward else "")
    path.with_suffix(".json").write_text(json.dumps(sidecar))


@pytest.fixture(scope="module")
def planted(raw_runs):
    return Planted.on(raw_runs["philips"], 2)


@pytest.fixture(scope="module")
def prisma(shared_data):
    return (
        shared_data / "distortion" / "prisma_session" / "sub-01/func/sub-01_task-rest_bold.nii.gz"
    )


@pytest.fixture(scope="module")
def corrected(prisma, tmp_path_factory):
    return preprocess_subject(open_subject(prisma), output=tmp_path_factory.mktemp("derivatives"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_planted_field_is_undone_whatever_the_axis_orders(planted, tmp_path, kind):
    run = planted.write_run(tmp_path)
    planted.write_fieldmap(tmp_path, kind)
    rng = np.random.default_rng(KINDS.index(kind))
    for path in sorted(tmp_path.rglob("*.nii")):
        turn(path, rng.permutation(3), rng.choice([1, -1], 3))
    scan = read_scan(run)
    found = estimate_distortion(mean_of(scan), read_fieldmap(fieldmaps_for(run)[0], scan))

    true, seen = planted.true_and_seen()
    assert mean_error(true, seen) > 2.5
    assert mean_error(true, found.distortion.restored(seen)) < 0.4


def test_the_run_is_resampled_to_where_it_would_be_without_the_field(planted, tmp_path):
    def in_mni(run, **options):
        subject = preprocess_subject(open_subject(run, **options))
        return np.nan_to_num(subject.scan.volume(0)), subject

    truth, _ = in_mni(replace(planted, peak_mm=0).write_run(tmp_path / "truth"))
    run = planted.write_run(tmp_path)
    distorted, first = in_mni(run)
    planted.write_fieldmap(tmp_path, "phasediff")
    assert open_subject(run).derivatives is None  # the cached work knew of no field map
    assert open_subject(run, without="fieldmap").derivatives.record == first.derivatives.record
    restored, subject = in_mni(run)

    shifts = read_scan(subject.derivatives.displacement).volume(0)
    brain = (shifts != 0) & (truth > 0)
    before, after = (np.abs(each - truth)[brain].mean() for each in (distorted, restored))
    assert after < 0.5 * before
    assert 10 < np.abs(shifts).max() < 14
    assert open_subject(run).derivatives.record == subject.derivatives.record


def test_a_real_field_map_improves_the_fit_to_the_t1(corrected):
    made = corrected.derivatives
    before, after = made.unwarping.t1_fits
    assert after == made.fit.t1_folds > before
    assert "distortion" in [step.name for step in made.steps]
    assert "trained_without_correction" in codes(bearing_on(corrected.findings, [Topic.RUN]))
    assert "phase difference" in made.methods.read_text("utf-8")
    check = next(each for each in corrected.quality.checks if each.id == "displacement")
    assert 4 < check.value < 7 and check.level == "pass"


@pytest.mark.parametrize(("magnitude", "witness"), [(True, "picture of the head"), (False, "T1")])
def test_a_wrong_sign_is_not_applied(prisma, corrected, tmp_path, magnitude, witness):
    shutil.copytree(prisma.parents[1], tmp_path / "sub-01", copy_function=shutil.copyfile)
    run = tmp_path / "sub-01" / "func" / prisma.name
    sidecar = run.with_name("sub-01_task-rest_bold.json")
    sidecar.write_text(sidecar.read_text().replace('"j-"', '"j"'))
    field = next(
        file for file in corrected.derivatives.files if "preproc_fieldmap.nii" in file.name
    )
    subject = preprocess_subject(open_subject(run, fieldmap=None if magnitude else field))

    assert witness in subject.derivatives.unwarping.problem
    assert subject.derivatives.displacement is None
    uncorrected = corrected.derivatives.unwarping.t1_fits[0]
    assert subject.derivatives.fit.t1_folds == pytest.approx(uncorrected, abs=0.015)
    assert {"fieldmap_not_used", "fieldmap_unused"} <= {each.code for each in subject.findings}


def test_a_real_pair_agrees_with_itself_and_with_the_gradient_echo_map(prisma, shared_data):
    scan = read_scan(prisma)
    pair = read_fieldmap(shared_data / "distortion/pairs/prisma_dir-PA_epi.nii.gz", scan)
    (a, b), shifts = map(Image.of, pair.images), pair.shifts
    hertz, brain = fit_pair(a, shifts[0], b, shifts[1]).hertz, Head.of(a).brain
    both = Distortion(hertz, shifts[0]).corrected(a), Distortion(hertz, shifts[1]).corrected(b)
    assert np.corrcoef(a.voxels[brain], b.voxels[brain])[0, 1] < 0.7
    assert np.corrcoef([each.voxels[brain] for each in both])[0, 1] > 0.95

    mean, maps = mean_of(scan), (pair, read_fieldmap(fieldmaps_for(prisma)[0], scan))
    fields = [estimate_distortion(mean, each).distortion.hertz.voxels for each in maps]
    assert np.corrcoef([each[Head.of(mean).brain] for each in fields])[0, 1] > 0.9


def test_another_head_or_a_slab_is_refused(prisma, planted):
    scan = read_scan(prisma)
    fieldmap = read_fieldmap(fieldmaps_for(prisma)[0], scan)
    with pytest.raises(OtherHead, match="another person"):
        estimate_distortion(Image(planted.mean, planted.affine), fieldmap)
    slab = replace(fieldmap.images[0], stored=fieldmap.images[0].stored[:, :, :12])
    with pytest.raises(InputError, match="covers only"):
        estimate_distortion(mean_of(scan), replace(fieldmap, images=(slab,)))
