import pytest

from ml_core.io.images.modality import modality_of
from ml_core.io.images.scan import read_scan
from tests.ml_core.io.samples import save, write

SERIES = {
    "bold": "sub-ASL01_task-diffusion_bold P01_T1_rest ADC012_rest DTIstudy_07_bold phase2_rest "
    "sub-1_task-rest_part-mag_bold sub-1_task-rest_bold_space-MNI_preproc "
    "rest_phase_AP ASL001_rest",
    "perfusion": "sub-01_asl rest_pCASL sub-01_acq-pcasl_run-1 asl_rest ep2d_perf sub-1_m0scan",
    "diffusion": "sub-01_dwi DTI_64dir ep2d_diff_mddw p07-dwi",
    "phase": "sub-1_task-rest_part-phase_bold sub-1_task-rest_phase rest_e2_ph bold_phase "
    "sub-1_task-rest_rec-phase_bold phase",
    "field_map": "sub-1_dir-AP_epi gre_field_mapping sub-1_phasediff",
    "unknown": "run1 sub-1_epi p2_T1 joseph phase1_p07 haslam",
}
VOLUMES = {
    "t1": "sub-1_T1w t1 mprage_sag anat_T1 3D_SPGR fmri_t1",
    "other": "sub-1_T2w sub-1_FLAIR t2_tse t1_flair sub-1_pet",
    "unknown": "OAS1_0001_MR1 brain st1 fmri_anat",
}


@pytest.mark.parametrize(("table", "count"), [(SERIES, 100), (VOLUMES, 1)])
def test_by_name(table, count):
    expected = {name: kind for kind, names in table.items() for name in names.split()}
    assert {name: modality_of(name, {}, count) for name in expected} == expected


@pytest.mark.parametrize(
    ("sidecar", "kind"),
    [
        ({"ArterialSpinLabelingType": "PCASL"}, "perfusion"),
        ({"PostLabelingDelay": 1.8}, "perfusion"),
        ({"PulseSequenceDetails": "%SiemensSeq%\\tgse_pcasl"}, "perfusion"),
        ({"SeriesDescription": "Ax 3D ASL"}, "perfusion"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "DIFFUSION", "NONE"]}, "diffusion"),
        ({"SequenceName": "*ep_b1000#3"}, "diffusion"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "P", "ND", "PHASE"]}, "phase"),
        ({"Units": "rad"}, "phase"),
        ({"Modality": "PT"}, "other"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "PERFUSION", "NONE", "MOSAIC"]}, "bold"),
        ({"DiffusionBValue": 0.0, "ProtocolName": "DTI", "SeriesDescription": "Ax EPI"}, "bold"),
    ],
)
def test_the_sidecar_outranks_the_name(sidecar, kind):
    assert modality_of("sub-1_task-rest_bold", sidecar, 100) == kind


def test_by_the_files_beside_it_and_its_folder(tmp_path):
    write(tmp_path / "data.bval", "0 1000")
    assert read_scan(save(tmp_path / "data.nii.gz")).modality == "diffusion"
    assert read_scan(save(tmp_path / "perf" / "data.nii")).modality == "perfusion"
