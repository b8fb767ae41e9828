"""The images that make up a field map, known by their names and sidecars."""

import re
from collections.abc import Mapping
from enum import Enum, auto

from ml_core.io.fieldmaps.readout import encoding_of
from ml_core.io.layouts.bids import entities

HERTZ_PER_UNIT = {"hz": 1.0, "rad/s": 0.15915494, "t": 42.577e6}
_WORDS = re.compile(r"[^\W_]+")
_OF_A_PART = re.compile(
    r"(?:^|(?<=[\W_]))(?:(?:dir|echo|part)-[^_]*|e\d|ph|phase(?:diff|\d)?|mag(?:nitude)?\d?|"
    r"fieldmap(?:hz)?|fmap|hz|epi|ap|pa|lr|rl|si|is)(?=[\W_]|$)|(?-i:AP|PA|LR|RL)(?=[\W_]|$)",
    re.IGNORECASE,
)


class Part(Enum):
    PHASE_DIFFERENCE = auto()
    PHASE = auto()
    HERTZ = auto()
    MAGNITUDE = auto()
    ECHO_PLANAR = auto()


def part_of(stem: str, metadata: Mapping[str, object]) -> Part | None:
    """Tell which part of a field map an image is. `metadata` has BIDS's keys."""
    named = entities(stem)
    words = [named.get("suffix", "")] if "sub" in named else _WORDS.findall(stem)
    words = [word.lower().rstrip("12") for word in words]
    kinds = _WORDS.findall(str(metadata.get("ImageType", "")).lower())
    units = str(metadata.get("Units", "")).lower()
    if {"mag", "magnitude"} & {*words}:
        return Part.MAGNITUDE
    if units in HERTZ_PER_UNIT or "fieldmaphz" in (*words, *kinds):
        return Part.HERTZ
    is_phase = {"ph", "phase"} & {*words[-1:], named.get("part")} or {"p", "phase"} & {*kinds}
    has_two_echoes = "EchoTime1" in metadata or "EchoTimeDifference" in metadata
    if "phasediff" in words or (has_two_echoes and "m" not in kinds and not is_phase):
        return Part.PHASE_DIFFERENCE
    if is_phase or units == "rad":
        return Part.PHASE
    has_readout = any("Readout" in key or "EchoSpacing" in key for key in metadata)
    if {"epi", "bold", "sbref"} & {*words} or (has_readout and encoding_of(metadata)):
        return Part.ECHO_PLANAR
    if "m" in kinds or re.search(r"_e\d$", stem):
        return Part.MAGNITUDE
    if "fieldmap" in words[-1:] or "hz" in words:
        return Part.HERTZ
    return Part.ECHO_PLANAR if "PhaseEncodingDirection" in metadata else None


def family_of(stem: str) -> tuple[str, ...]:
    """Return the words of a name that all the parts of one field map share."""
    return tuple(_WORDS.findall(_OF_A_PART.sub("", stem).lower()))


def labels_in(metadata: Mapping[str, object], key: str) -> set[str]:
    """Return the values of a key that BIDS allows to be one string or a list."""
    value = metadata.get(key) or []
    return {str(each).strip() for each in (value if isinstance(value, list) else [value])}
