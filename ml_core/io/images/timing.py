"""The repetition time (TR) and the slice times. Neither is ever assumed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ml_core.findings import Finding, InputError, Topic, info, warning

SHORTEST_TR = 0.05
LONGEST_TR = 30.0

_SECONDS_PER_UNIT = {"sec": 1.0, "unknown": 1.0, "msec": 1e-3, "usec": 1e-6}
_LEAST_MILLISECONDS = 100.0
_SHORTEST_VOLUME_SECONDS = 0.01  # one slice takes longer than this


@dataclass(frozen=True)
class TimeStep:
    """The time between volumes as a header gives it, with NIfTI's name for the unit."""

    value: float = 0.0
    unit: str = "unknown"


def is_plausible_tr(seconds: float) -> bool:
    return SHORTEST_TR <= seconds <= LONGEST_TR


def resolve_tr(
    given: float | None, metadata: Mapping[str, object], header: TimeStep
) -> tuple[float | None, list[Finding]]:
    """Return the TR that was given, else the sidecar's, else the header's."""
    if given is not None and not is_plausible_tr(given):
        raise InputError(
            f"A TR of {given:g} cannot be right: give it in seconds, "
            f"between {SHORTEST_TR:g} and {LONGEST_TR:g}."
        )
    tr, findings = _recorded_tr(metadata, header)
    if given is not None:
        if tr is None or _agree(tr, given):
            return given, []
        message = f"The TR that you gave, {given:g} s, replaces the recorded {tr:g} s."
        return given, [warning("tr_overridden", message, Topic.RUN)]
    if tr is None:
        message = "The TR (the time between volumes) is not known: give it in seconds."
        findings = [replace(each, bears_on=(Topic.RUN,)) for each in findings]
        findings.append(warning("tr_unknown", message, Topic.RUN))
    return tr, findings


def _recorded_tr(
    metadata: Mapping[str, object], header: TimeStep
) -> tuple[float | None, list[Finding]]:
    if "VolumeTiming" in metadata and "RepetitionTime" not in metadata:
        message = "The sidecar lists a time for each volume, so the header's TR was not used."
        return None, [warning("tr_uneven", message, Topic.RUN)]
    in_header, header_findings = _in_seconds(header, "header")
    stated = TimeStep(as_number(metadata.get("RepetitionTime", 0)), "sec")
    in_sidecar, findings = _in_seconds(stated, "sidecar")
    if in_sidecar is None:
        findings = [replace(each, bears_on=(Topic.RUN,)) for each in findings]
        if in_header == 1.0:
            message = "The header's TR is exactly 1 s, which some programs write by default."
            findings.append(warning("tr_doubtful", message, Topic.RUN))
        return in_header, findings + header_findings
    findings += _clock_estimate(metadata, in_sidecar)
    if in_header is None:
        findings.append(info("tr_from_sidecar", f"The TR, {in_sidecar:g} s, is the sidecar's."))
    elif not _agree(in_header, in_sidecar):
        message = (
            f"The header gives a TR of {in_header:g} s and the sidecar {in_sidecar:g} s; "
            "the sidecar's is used."
        )
        findings.append(warning("tr_conflict", message, Topic.RUN))
    return in_sidecar, findings


def _clock_estimate(metadata: Mapping[str, object], tr: float) -> list[Finding]:
    """Warn if dcm2niix replaced the scanner's TR with an estimate from the acquisition clock."""
    scanners = as_number(metadata.get("RepetitionTimeExcitation"))
    if metadata.get("MRAcquisitionType") != "2D" or math.isnan(scanners) or _agree(scanners, tr):
        return []
    message = (
        f"The sidecar's TR of {tr:g} s may be the converter's estimate, as the scanner recorded "
        f"{scanners:g} s: give the TR if that one is right."
    )
    return [warning("tr_estimated", message, Topic.RUN)]


def _in_seconds(step: TimeStep, source: str) -> tuple[float | None, list[Finding]]:
    if step.value == 0 or step.unit not in _SECONDS_PER_UNIT:
        return None, []
    if step == TimeStep(1.0, "unknown"):
        message = f"The {source}'s time step of 1 is a placeholder, not a TR."
        return None, [warning("tr_placeholder", message)]
    # Headers hold single precision: 1.97 must not become 1.9700000286.
    seconds = float(f"{step.value * _SECONDS_PER_UNIT[step.unit]:.6g}")
    if is_plausible_tr(seconds):
        if step.unit == "sec":
            return seconds, []
        unit = "has no unit" if step.unit == "unknown" else f"is in {step.unit}"
        message = f"The {source}'s TR of {step.value:g} {unit}, and was read as {seconds:g} s."
        return seconds, [info("tr_unit", message)]
    if seconds >= _LEAST_MILLISECONDS and is_plausible_tr(seconds / 1000):
        message = (
            f"The {source}'s TR of {seconds:g} cannot be seconds, and was read as "
            f"milliseconds: {seconds / 1000:g} s."
        )
        return seconds / 1000, [warning("tr_milliseconds", message, Topic.RUN)]
    message = f"The {source}'s TR of {seconds:g} s is not possible, and was not used."
    return None, [warning("tr_implausible", message)]


def _agree(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-3)


def as_number(value: object) -> float:
    """Return a sidecar's value as a number, or NaN."""
    try:
        return float(str(value))
    except ValueError:
        return math.nan


@dataclass(frozen=True)
class SliceTiming:
    """Seconds from the start of a volume, by index along an axis of the file."""

    axis: int
    times: tuple[float, ...]


def resolve_slice_timing(
    metadata: Mapping[str, object],
    in_header: SliceTiming | None,
    slice_axis: int,
    grid: tuple[int, int, int],
    tr: float | None,
) -> tuple[SliceTiming | None, list[Finding]]:
    """The sidecar's slice times, or else the header's, provided that they fit the image."""
    timing = _sidecar_slice_timing(metadata, slice_axis) or in_header
    if timing is None or metadata.get("SliceTimingCorrected") is True:
        return None, []
    times, findings = timing.times, []
    if len(times) != grid[timing.axis]:
        message = (
            f"There are {len(times)} slice times for {grid[timing.axis]} slices, "
            "so they were not used."
        )
        return None, [warning("slice_times_unusable", message)]
    if max(times) > LONGEST_TR:
        times = tuple(time / 1000 for time in times)
        message = "The slice times cannot be seconds, and were read as milliseconds."
        findings.append(warning("slice_times_milliseconds", message))
    elif 0 < max(times) < _SHORTEST_VOLUME_SECONDS:
        times = tuple(time * 1000 for time in times)
        message = "The slice times are 1,000 times too small to be seconds, and were scaled up."
        findings.append(warning("slice_times_rescaled", message))
    if not all(0 <= time <= (tr or LONGEST_TR) for time in times):
        message = "The slice times do not lie within one TR, so they were not used."
        return None, [warning("slice_times_unusable", message)]
    return SliceTiming(timing.axis, times), findings


def _sidecar_slice_timing(metadata: Mapping[str, object], slice_axis: int) -> SliceTiming | None:
    listed = metadata.get("SliceTiming")
    if not isinstance(listed, list) or not listed:
        return None
    times = tuple(as_number(time) for time in listed)
    direction = str(metadata.get("SliceEncodingDirection", ""))
    axis = {"i": 0, "j": 1, "k": 2}.get(direction[:1], slice_axis)
    return SliceTiming(axis, times[::-1] if direction.endswith("-") else times)
