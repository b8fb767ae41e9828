import numpy as np
import pytest

from ml_core.io.images.modality import has_contrast, modality_of, task_of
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
    "t1": "sub-1_T1w t1 mprage_sag anat_T1 3D_SPGR fmri_t1 3DT1 sT1W_3D_TFE",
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


def sequence(kind, variant, tr, te, flip, name="x", **more):
    tags = {"ScanningSequence": kind, "SequenceVariant": variant, "MRAcquisitionType": "3D"}
    timing = {"RepetitionTime": tr / 1000, "EchoTime": te / 1000, "FlipAngle": flip}
    return tags | timing | {"SeriesDescription": name} | more


@pytest.mark.parametrize(
    ("tags", "is_t1"),
    [
        (sequence("GR\\IR", "SK\\SP\\MP", 2300, 2.98, 9, InversionTime=0.9), True),
        (sequence("GR", "SS\\SP\\SK", 7.3, 3, 11, "3D Sag", InversionTime=0.4), True),
        (sequence("GR", "SP", 25, 4.6, 30), True),
        ({"MRAcquisitionType": "3D", "AcquisitionContrast": "T1"}, True),
        (sequence("GR", "SP", 3.15, 1.37, 8), False),  # a localiser
        (sequence("GR", "SP", 21, 3.4, 18, "TOF_3D_multi-slab"), False),
        (sequence("GR", "SP", 27, 20, 15), False),  # susceptibility
        (sequence("GR", "SK", 5.4, 2.4, 62), False),  # balanced
        (sequence("SE\\IR", "SK\\SP\\MP", 5000, 390, 120, InversionTime=1.8), False),  # FLAIR
    ],
)
def test_a_t1_is_known_by_its_sequence(tags, is_t1):
    assert (modality_of("", tags, 1) == "t1") is is_t1


def test_contrast_by_name():
    given = (
        "T1 +C|MPRAGE+c|t1 C+|T1 KM|t1_mpr_post|anat-T1w_ce-gad|POST GAD T1|t1 postcontrast|T1 Gd"
    )
    plain = (
        "T1 pre|T1 ohne KM|t1 pre-contrast|T1 w/o contrast|non-contrast T1|T1 post-op|T1 SPACE|"
        "T1 cor+sag|T1 sag+cor|posterior fossa T1|anat-T1w_ce-none|T1 -C"
    )
    texts = f"{given}|{plain}".split("|")
    assert [t for t in texts if has_contrast("", {"SeriesDescription": t})] == given.split("|")
    names = ["sub-1_ce-gad_T1w", "t1_post", "sub-KM_ses-post_T1w", "KM_post_t1"]
    assert [name for name in names if has_contrast(name, {})] == names[:2]


def test_tasks_by_name():
    tasks = [
        "fMRI motor",
        "func-bold_task-nback",
        "Finger_tapping",
        "tfMRI_WM",
        "BOLD 2-back",
        "VerbGen",
    ]
    rest = [
        "rs-fMRI REST",
        "func_task-rest",
        "Resting state visual fix",
        "ep2d_bold",
        "task-free",
        "RS hand",
    ]
    assert [text for text in tasks + rest if task_of({"SeriesDescription": text})] == tasks


def test_a_converted_t1_with_contrast_says_so(tmp_path):
    write(tmp_path / "head.json", '{"ContrastBolusIngredient": "GADOLINIUM"}')
    scan = read_scan(save(tmp_path / "head.nii", np.ones((4, 4, 4), "i2")))
    assert "t1_contrast" in [finding.code for finding in scan.findings]
