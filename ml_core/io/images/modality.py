"""What an image measures, as its name, its sidecar or its DICOM tags say."""

import re
from collections.abc import Mapping
from pathlib import Path

from ml_core.io.filenames import full_path, stem_of
from ml_core.io.layouts.bids import entities
from ml_core.values import Modality


def _table(**words: str) -> dict[str, Modality]:
    return {word: Modality(kind) for kind, listed in words.items() for word in listed.split()}


_BIDS_SUFFIXES = _table(
    bold="bold sbref boldref",
    t1="t1w unit1",
    perfusion="asl m0scan cbf cbv",
    diffusion="dwi adc trace fa",
    phase="phase",
    field_map="epi fieldmap phasediff phase1 phase2 magnitude magnitude1 magnitude2",
    other="t2w pdw t2starw flair pdt2 inplanet2 angio t1map t2map t2starmap pet ct",
)
_CLEAR_WORDS = _table(
    perfusion="asl pasl casl pcasl perfusion cbf dsc pwi m0scan",
    diffusion="dwi dti dki dmri hardi diffusion tracew",
    field_map="fieldmap fmap phasediff",
)
# Each of these also names visits, centres or contrasts, so it counts only without a word for BOLD.
_LOOSE_WORDS = _table(perfusion="perf", diffusion="diff adc", phase="phase", field_map="mapping")
_CLEAR_BOLD_WORDS = _table(bold="bold fmri rsfmri rfmri tfmri")
# A perfusion scan may be taken at rest too.
_BOLD_WORDS = _CLEAR_BOLD_WORDS | _table(bold="rest resting rs task func functional")
_ANATOMY = re.compile(r"anat|struct")
_PERSON_ID = re.compile(r"^[a-z]+(?<!rest)(?<!bold)(?<!fmri)\d{2,}")  # ASL001
_PHASE_ENDINGS = ("ph", "pha", "phase")
_ANATOMICAL_WORDS = _table(
    t1="t1w mprage mp2rage spgr fspgr bravo tfl",
    other="t2w flair swi tof pdw localizer localiser scout aahead",
)
_LOOSE_ANATOMICAL_WORDS = _table(t1="t1", other="t2")  # also time points
_FOLDERS = _table(perfusion="perf asl", diffusion="dwi dti", field_map="fmap")
_IMAGE_TYPES = _table(
    phase="p phase real imaginary",
    perfusion="asl",
    diffusion="diffusion adc tracew fa",
    field_map="fieldmaphz field_map b0",
)
_LABELLING_FIELDS = (
    "ArterialSpinLabelingType", "ArterialSpinLabelingContrast", "PostLabelingDelay",
    "LabelingDuration", "M0Type", "BolusCutOffFlag", "LabelOffset",
)  # fmt: skip
_IMAGE_TYPE_FIELDS = ("ImageType", "ComplexImageComponent", "AcquisitionContrast")
_SEQUENCE_FIELDS = ("PulseSequenceDetails", "PulseSequenceName", "SequenceName")
_LEAST_B_VALUE = 50.0  # s/mm²; Philips writes 0 in every kind of scan
_WORD = re.compile(r"m0scan|mp2rage|(?<![a-z])t[12]w?(?!\d)|[a-z]+")


def modality_of_file(path: Path, metadata: Mapping[str, object], volume_count: int) -> Modality:
    """Also heeds the files that accompany a diffusion or perfusion scan, and its folder."""
    stem, folder = stem_of(path), full_path(path).parent
    if (folder / f"{stem}.bvec").is_file() or (folder / f"{stem}.bval").is_file():
        return Modality.DIFFUSION
    found = modality_of(stem, metadata, volume_count)
    if found is Modality.UNKNOWN and volume_count > 1:
        return _FOLDERS.get(folder.name.lower(), found)
    return found


def modality_of(name: str, metadata: Mapping[str, object], volume_count: int) -> Modality:
    """`metadata` has BIDS's keys. Its tags come first, as a file can be given any name."""
    if tagged := _by_tags(metadata):
        return tagged
    description = metadata.get("SeriesDescription") or metadata.get("ProtocolName") or ""
    named = [_by_name(name, volume_count), _by_words(str(description), volume_count)]
    if other := next((each for each in named if each not in (None, Modality.BOLD)), None):
        return other
    if Modality.BOLD in named:
        return Modality.BOLD
    # Siemens also marks as perfusion a plain gradient-echo sequence that some sites use for BOLD.
    return Modality.PERFUSION if "perfusion" in _image_types(metadata) else Modality.UNKNOWN


def _image_types(metadata: Mapping[str, object]) -> list[str]:
    listed = " ".join(str(metadata.get(name, "")) for name in _IMAGE_TYPE_FIELDS)
    return re.findall(r"\w+", listed.lower())


def _by_tags(metadata: Mapping[str, object]) -> Modality | None:
    if metadata.get("Modality") in ("CT", "PT", "NM", "US"):
        return Modality.OTHER
    if any(metadata.get(name) not in (None, "", "NONE") for name in _LABELLING_FIELDS):
        return Modality.PERFUSION
    if metadata.get("Units") == "rad":
        return Modality.PHASE
    b_value = metadata.get("DiffusionBValue")
    sequence = " ".join(str(metadata.get(name, "")) for name in _SEQUENCE_FIELDS).lower()
    is_weighted = isinstance(b_value, int | float) and b_value >= _LEAST_B_VALUE
    if is_weighted or "DiffusionScheme" in metadata or re.search(r"ep_b\d|_diff", sequence):
        return Modality.DIFFUSION
    if re.search(r"asl(?![a-z])", sequence):
        return Modality.PERFUSION
    kinds = [_IMAGE_TYPES[word] for word in _image_types(metadata) if word in _IMAGE_TYPES]
    return Modality.FIELD_MAP if Modality.FIELD_MAP in kinds else next(iter(kinds), None)


def _by_name(name: str, volume_count: int) -> Modality | None:
    named = entities(name)
    if named.get("part", named.get("rec")) in ("phase", "real", "imag"):
        return Modality.PHASE
    suffix = named.get("suffix", "").lower()
    # Outside a field map's `dir-AP_epi`, "epi" is just as often a BOLD run.
    if "sub" in named and suffix in _BIDS_SUFFIXES and (suffix != "epi" or "dir" in named):
        return _BIDS_SUFFIXES[suffix]
    return _by_words(re.sub(r"(?:sub|ses)-[^_]*", "", name), volume_count)


def _by_words(text: str, volume_count: int) -> Modality | None:
    text = text.lower().replace("field_map", "fieldmap_")
    words = _WORD.findall(text)
    if text.endswith(_PHASE_ENDINGS) and words[-1] in _PHASE_ENDINGS[len(words) == 1 :]:
        return Modality.PHASE
    if volume_count == 1:
        loose = _LOOSE_ANATOMICAL_WORDS | ({} if _ANATOMY.search(text) else _BOLD_WORDS)
        tables = [_CLEAR_WORDS | _ANATOMICAL_WORDS, loose]
    else:
        is_visit = re.search(r"phase[\W_]*(?:\d|enc)", text)
        tables = [_CLEAR_WORDS | _CLEAR_BOLD_WORDS, _BOLD_WORDS, {} if is_visit else _LOOSE_WORDS]
        if _BOLD_WORDS.keys() & words:
            words = _WORD.findall(_PERSON_ID.sub("", text))
    # A study's name tends to come first, and the scan's last.
    return next((table[word] for table in tables for word in words[::-1] if word in table), None)
