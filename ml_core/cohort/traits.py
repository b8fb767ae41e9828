"""What a study compares between its runs: how each was acquired, and a sketch of its signal."""

from collections.abc import Mapping
from dataclasses import dataclass

from ml_core.subject import Subject


@dataclass(frozen=True, slots=True)
class Protocol:
    """How a run was acquired. None is unknown."""

    scanner: str | None = None
    tr: float | None = None
    echo_time_ms: float | None = None
    flip_angle: float | None = None
    voxel_mm: tuple[float, ...] | None = None
    volumes: int | None = None
    phase_encoding: str | None = None


@dataclass(frozen=True, slots=True)
class Traits:
    protocol: Protocol = Protocol()
    sketch: str = ""  # see `ml_core.quality.sketch`


def traits_of(subject: Subject) -> Traits:
    """Describe the run as it was opened, before any preprocessing of ours."""
    if subject.quality is None:
        return Traits()
    scan, acquired = subject.original or subject.scan, subject.quality.acquired
    tags = scan.metadata if scan else {}
    if isinstance(times := tags.get("EchoTime"), list) and times:
        tags = {**tags, "EchoTime": times[0]}
    tesla, echo = _number(tags, "MagneticFieldStrength"), _number(tags, "EchoTime")
    make = (
        tesla and f"{tesla:.2g} T",
        tags.get("Manufacturer"),
        tags.get("ManufacturersModelName"),
    )
    protocol = Protocol(
        scanner=" ".join(str(word) for word in make if word) or None,
        tr=subject.tr,
        # BIDS asks for seconds, but some sidecars hold milliseconds.
        echo_time_ms=echo and round(echo if echo > 1 else 1000 * echo, 2),
        flip_angle=_number(tags, "FlipAngle"),
        voxel_mm=tuple(round(float(mm), 2) for mm in scan.voxel_mm) if scan else None,
        volumes=len(acquired.change),
        phase_encoding=str(tags.get("PhaseEncodingDirection") or "") or None,
    )
    return Traits(protocol, acquired.sketch)


def _number(tags: Mapping[str, object], name: str) -> float | None:
    value = tags.get(name)
    return float(value) if isinstance(value, int | float) and value > 0 else None
