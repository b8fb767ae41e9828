"""One name for each brain measure, whichever program or study wrote it.

Volumes take FreeSurfer 7's structure names in lower case (`left-hippocampus`, in mm³), cortical
measures take aparcstats2table's (`lh_entorhinal_thickness`), and head size is `etiv`.
"""

import re
from collections.abc import Mapping

HEAD_SIZE = "etiv"
OASIS_HEAD_SIZE = "oasis_etiv"  # in cm³, from OASIS's own pipeline
NWBV = "nwbv"
SYNTHSEG_HEAD_SIZE = "total intracranial"  # no other program has this heading

# Regions and structures, each with ADNI's number for its left side.
_CORTEX = {
    "bankssts": 13, "caudalanteriorcingulate": 14, "caudalmiddlefrontal": 15, "cuneus": 23,
    "entorhinal": 24, "frontalpole": 25, "fusiform": 26, "inferiorparietal": 31,
    "inferiortemporal": 32, "isthmuscingulate": 34, "lateraloccipital": 35,
    "lateralorbitofrontal": 36, "lingual": 38, "medialorbitofrontal": 39, "middletemporal": 40,
    "paracentral": 43, "parahippocampal": 44, "parsopercularis": 45, "parsorbitalis": 46,
    "parstriangularis": 47, "pericalcarine": 48, "postcentral": 49, "posteriorcingulate": 50,
    "precentral": 51, "precuneus": 52, "rostralanteriorcingulate": 54, "rostralmiddlefrontal": 55,
    "superiorfrontal": 56, "superiorparietal": 57, "superiortemporal": 58, "supramarginal": 59,
    "temporalpole": 60, "transversetemporal": 62, "insula": 129,
}  # fmt: skip
_PAIRED = {
    "accumbens-area": 11, "amygdala": 12, "caudate": 16, "cerebellum-cortex": 17,
    "cerebellum-white-matter": 18, "cerebral-cortex": 19, "cerebral-white-matter": 20,
    "choroid-plexus": 21, "hippocampus": 29, "inf-lat-vent": 30, "lateral-ventricle": 37,
    "pallidum": 42, "putamen": 53, "thalamus": 61, "ventraldc": 65, "vessel": 66,
}  # fmt: skip
_UNPAIRED = {
    "brain-stem": 1, "cc_anterior": 2, "cc_central": 3, "cc_mid_anterior": 4,
    "cc_mid_posterior": 5, "cc_posterior": 6, "csf": 7, "5th-ventricle": 8, "4th-ventricle": 9,
    "non-wm-hypointensities": 68, "optic-chiasm": 69, "3rd-ventricle": 127,
    "wm-hypointensities": 128, "left-cerebral-cortex": 147, "right-cerebral-cortex": 148,
    "cortexvol": 149, "left-cerebral-white-matter": 150, "right-cerebral-white-matter": 151,
    "cerebralwhitemattervol": 152, "subcortgrayvol": 153, "totalgrayvol": 154,
    "supratentorialvol": 155,
}  # fmt: skip
_ADNI_SUFFIXES = {"ta": "thickness", "ts": "thicknessstd", "cv": "volume", "sa": "area"}
_ADNI_RIGHT_OFFSET = 59

_WITHOUT_ADNI_NUMBER = (
    "brainsegvol", "brainsegvolnotvent", "supratentorialvolnotvent", NWBV,
    "left-wm-hypointensities", "right-wm-hypointensities",
    "left-non-wm-hypointensities", "right-non-wm-hypointensities",
    # ADNIMERGE's sums of both sides
    "hippocampus", "ventricles", "wholebrain", "entorhinal", "fusiform", "midtemp",
)  # fmt: skip
_SYNONYMS = {
    HEAD_SIZE: (
        HEAD_SIZE,
        "icv",
        "intracranialvol",
        "estimatedtotalintracranialvol",
        "tiv",
        SYNTHSEG_HEAD_SIZE,
    ),
    "left-inf-lat-vent": ("left inferior lateral ventricle",),
    "right-inf-lat-vent": ("right inferior lateral ventricle",),
    OASIS_HEAD_SIZE: ("oasis_etiv_cm3",),
    NWBV: ("oasis_nwbv",),
    "left-thalamus": ("left-thalamus-proper",),
    "right-thalamus": ("right-thalamus-proper",),
    "left-hippocampus": ("hippocampus_left_mm3", "lefthippovol"),
    "right-hippocampus": ("hippocampus_right_mm3", "righthippovol"),
    "left-cerebral-cortex": ("lhcortexvol",),
    "right-cerebral-cortex": ("rhcortexvol",),
    "left-cerebral-white-matter": ("lhcerebralwhitemattervol", "lhcorticalwhitemattervol"),
    "right-cerebral-white-matter": ("rhcerebralwhitemattervol", "rhcorticalwhitemattervol"),
    "cerebralwhitemattervol": ("corticalwhitemattervol",),
    "supratentorialvol": ("supertentorialvol",),
}


def _adni_columns() -> dict[str, str]:
    columns = {"ST10CV": HEAD_SIZE}
    for region, left in _CORTEX.items():
        right = left + (1 if region == "insula" else _ADNI_RIGHT_OFFSET)
        for suffix, measure in _ADNI_SUFFIXES.items():
            columns[f"ST{left}{suffix.upper()}"] = f"lh_{region}_{measure}"
            columns[f"ST{right}{suffix.upper()}"] = f"rh_{region}_{measure}"
    for structure, left in _PAIRED.items():
        columns[f"ST{left}SV"] = f"left-{structure}"
        columns[f"ST{left + _ADNI_RIGHT_OFFSET}SV"] = f"right-{structure}"
    return columns | {f"ST{number}SV": name for name, number in _UNPAIRED.items()}


def _key(spelling: str) -> str:
    """Without case or punctuation, which R and spreadsheets change (`Left.Hippocampus`)."""
    return re.sub(r"^x(?=\d)", "", re.sub(r"[^a-z0-9]", "", spelling.lower()))


ADNI_COLUMNS = _adni_columns()
_ANTS_THICKNESS = [
    f"{program}_thick_{side}_{region}"
    for program in ("ants", "antsxnet")
    for side in ("lh", "rh")
    for region in _CORTEX
]
_NAMES = (
    {name: name for name in (*ADNI_COLUMNS.values(), *_WITHOUT_ADNI_NUMBER, *_ANTS_THICKNESS)}
    | {spelling: name for name, spellings in _SYNONYMS.items() for spelling in spellings}
    | ADNI_COLUMNS
)
SPELLINGS = tuple(_NAMES)
_NAME_BY_KEY = {_key(spelling): name for spelling, name in _NAMES.items()}
# The joined OASIS table's prefixes, OASIS's own suffix, the table name that TADPOLE appends, the
# place that `read_table` adds to a repeated heading, and a unit that is ours already.
_DECORATION = re.compile(
    r"^fs[\W_]?(vol|global)|[\W_]?ucsffs.*$| volume$| \(column \d+\)$| \(mm\^?[23²³]?\)$",
    re.IGNORECASE,
)


def measure_name(spelling: str) -> str | None:
    """Our name for a column or structure; None if it is not a brain measure."""
    keys = map(_key, (spelling, _DECORATION.sub("", spelling.strip())))
    return next((_NAME_BY_KEY[key] for key in keys if key in _NAME_BY_KEY), None)


def with_sides_added(measures: Mapping[str, float]) -> dict[str, float]:
    """Each paired structure also as one volume. A side of zero is a failed segmentation."""
    paired = {name.removeprefix("left-") for name in measures if name.startswith("left-")}
    sides = {name: (measures[f"left-{name}"], measures.get(f"right-{name}", 0)) for name in paired}
    return {**measures, **{name: sum(both) for name, both in sides.items() if min(both) > 0}}
