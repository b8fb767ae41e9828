"""What an image measures, as its name, its sidecar or its DICOM tags say."""

import re
from collections.abc import Mapping
from pathlib import Path

from ml_core.findings import Finding, Topic, warning
from ml_core.io.filenames import full_path, stem_of
from ml_core.io.images.timing import as_number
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
    t1="t1w mprage mp2rage memprage spgr fspgr bravo tfl",
    other="t2w flair swi tof pdw localizer localiser scout aahead",
)
# Scans with the sequence and timing of a T1, which only their names tell apart from one.
_T1_LOOKALIKE = re.compile(
    r"locali[sz]er|scout|survey|aahead|smartbrain|calibration|fgatir|t1[\W_]*map|inv[12]"
    r"|(?<![a-z])(?:tof|mra|mrv|angio|swi|swan|afi|b1(?:map)?)(?![a-z\d])"
)
_LOOSE_ANATOMICAL_WORDS = _table(t1="t1 mpr", other="t2")  # also time points and reformats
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
_LEAST_T2_ECHO = 0.06  # seconds
_WORD = re.compile(r"m0scan|mp2rage|(?<![a-z])t[12]w?(?!\d)|[a-z]+")
_GLUED_T1 = re.compile(r"(?:3d|\bs(?=t1w)|\be(?=t1w))(?=t[12])")  # 3DT1, and Philips' sT1W

_AGENT = r"c|km|gd|gad\w*|ce|contrast[eo]?|kontrast\w*|mdc"
_NO_CONTRAST = re.compile(
    r"(?<![a-z])(?:pre|prae|prä|no|non|not|without|w/?o|ohne|vor|sans|sin|senza|before)"
    rf"[\s._-]*(?:{_AGENT})(?![a-z])|ce-(?:no|pre|false|nat|0)[a-z]*|post[\s._-]*(?:op|proc)"
)
_CONTRAST = re.compile(
    r"\+\s*c(?![a-z])|(?<![a-z])(?:c\s*\+|w/?\s?c(?![a-z])|post(?:c|con|contrast|gad\w*|gd|km)?"
    r"(?![a-z])|(?:p?km|gd|gado?|gadolinium|ce|contrast[eo]?|kontrast\w*|mdc|gadovist|gadavist"
    r"|dotarem|prohance|multihance|clariscan|magnevist)(?![a-z]))"
)
_NO_AGENT = re.compile(r"(?:no\w*|n/?a|nein|kein\w*|ohne|nativ\w*|without|false|0+)\b.*|\W*")
_REST = re.compile(r"(?<![a-z])(?:rest|rs(?![a-z])|rs.?fmri|rfmri|ruhe|repos)|rest(?:ing)?\b")
_TASK = re.compile(
    r"(?<![a-z])(?:task|tfmri|paradigm|motor|finger|tapping|hand|foot|feet|tongue|lips?|language"
    r"|speech|sprache|verbs?|words?|sentences?|naming|reading|listening|fluency|rhym(?:e|ing)"
    r"|(?:n|one|two)?back|memory|stroop|flanker|gonogo|oddball|faces?|emotion|gambling|reward"
    r"|visual|checkerboard|auditory|movie|breath.?hold)(?:task|tap\w*|gen\w*)?(?![a-z])"
)


def modality_of_file(path: Path, metadata: Mapping[str, object], volume_count: int) -> Modality:
    """Like `modality_of`, but gradient tables beside the file and its folder's name count too."""
    stem, folder = stem_of(path), full_path(path).parent
    if (folder / f"{stem}.bvec").is_file() or (folder / f"{stem}.bval").is_file():
        return Modality.DIFFUSION
    found = modality_of(stem, metadata, volume_count)
    if found is Modality.UNKNOWN and volume_count > 1:
        return _FOLDERS.get(folder.name.lower(), found)
    return found


def modality_of(name: str, metadata: Mapping[str, object], volume_count: int) -> Modality:
    """Judge by the tags first, as a file can be given any name. `metadata` has BIDS's keys."""
    if tagged := _by_tags(metadata):
        return tagged
    description = _description(metadata)
    named = [_by_name(name, volume_count), _by_words(description, volume_count)]
    if volume_count == 1 and Modality.FIELD_MAP not in named and Modality.PERFUSION not in named:
        if _T1_LOOKALIKE.search(description) or metadata.get("AngioFlag") == "Y":
            return Modality.OTHER
        # A BIDS suffix was chosen with care, and may mark a map that was made from T1 scans.
        if has_t1_sequence(metadata) and "sub" not in entities(name):
            return Modality.T1
        if as_number(metadata.get("EchoTime")) >= _LEAST_T2_ECHO and Modality.T1 in named[1:]:
            return named[0] or Modality.OTHER
    if other := next((each for each in named if each not in (None, Modality.BOLD)), None):
        return other
    if Modality.BOLD in named:
        return Modality.BOLD
    # Siemens also marks as perfusion a plain gradient-echo sequence that some sites use for BOLD.
    return Modality.PERFUSION if "perfusion" in _image_types(metadata) else Modality.UNKNOWN


def has_t1_sequence(metadata: Mapping[str, object]) -> bool:
    """True if the tags describe a T1-weighted 3D scan, such as MPRAGE, TFE, BRAVO or SPGR."""
    if metadata.get("MRAcquisitionType") != "3D":
        return False
    if metadata.get("AcquisitionContrast") == "T1":  # enhanced DICOM says so itself
        return True
    sequence = re.findall(r"[A-Z]+", str(metadata.get("ScanningSequence", "")))
    tr, te, inversion, flip = (
        as_number(metadata.get(name))
        for name in ("RepetitionTime", "EchoTime", "InversionTime", "FlipAngle")
    )
    if "GR" not in sequence or "EP" in sequence or not te <= 0.010:
        return False
    is_prepared = "IR" in sequence or "MP" in str(metadata.get("SequenceVariant", ""))
    if is_prepared or inversion > 0:
        return not (0 < inversion < 0.3 or inversion > 1.6)
    # Localisers repeat faster. A lower angle weights by proton density, a higher one is balanced.
    return 0.004 <= tr <= 0.05 and 7 <= flip <= 45 and metadata.get("SequenceVariant") != "SS"


def has_contrast(name: str, metadata: Mapping[str, object]) -> bool:
    """True if the tags, the series' description or the file's name record a contrast agent."""
    agents = (str(metadata.get(f"ContrastBolus{key}") or "") for key in ("Agent", "Ingredient"))
    if as_number(metadata.get("ContrastBolusVolume")) > 0 or not all(
        _NO_AGENT.fullmatch(agent.lower()) for agent in agents
    ):
        return True
    # In a file's name, what comes before "T1" may be initials, or a visit after treatment.
    own = re.sub(r"(?:sub|ses)-[^_]*", "", name.lower())
    marks = re.findall(r"(?:(?<![a-z])ce-|t1|mprage|spgr|bravo).*", own)
    texts = (_description(metadata), *marks)
    return any(_CONTRAST.search(_NO_CONTRAST.sub(" ", text)) for text in texts)


def contrast_findings(
    name: str, metadata: Mapping[str, object], modality: Modality, volume_count: int
) -> list[Finding]:
    may_be_t1 = volume_count == 1 and modality in (Modality.T1, Modality.UNKNOWN)
    if not may_be_t1 or not has_contrast(name, metadata):
        return []
    message = (
        "By its tags or its name, the T1 was taken with a contrast agent. Volumes and norms are "
        "for plain scans, and bright vessels and meninges can be counted as brain."
    )
    return [warning("t1_contrast", message, Topic.ANATOMY)]


def task_of(metadata: Mapping[str, object]) -> str | None:
    """Return the task that a series is named for, or None if it is rest or does not say."""
    description = _description(metadata)
    if re.search(r"task[\W_]*free|no[\W_]*task", description):
        return None
    if named := re.search(r"(?<![a-z])task-([a-z\d]+)", description):
        return None if _REST.search(named[1]) else named[1]
    if _REST.search(description):
        return None
    return " ".join(_TASK.findall(description)) or None


def _description(metadata: Mapping[str, object]) -> str:
    return str(metadata.get("SeriesDescription") or metadata.get("ProtocolName") or "").lower()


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
    words = _WORD.findall(_GLUED_T1.sub(" ", text))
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
