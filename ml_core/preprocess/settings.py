"""What the pipeline is asked to do, and the presets that follow each paper."""

from dataclasses import asdict, dataclass, replace
from typing import Literal, get_args

from ml_core.findings import InputError
from ml_core.values import Inputs, SliceOrder

SLICE_ORDERS: tuple[SliceOrder, ...] = get_args(SliceOrder)
GridName = Literal["3mm", "2mm"]
WIDEST_SMOOTHING_MM = 30


@dataclass(frozen=True)
class Settings:
    """The defaults give regional series like those that the shipped models were trained on."""

    drop_volumes: int = 5
    # Slice 1 is the lowest, leftmost or rearmost. None: the scan's own times, if it has any.
    slice_order: SliceOrder | None = None
    slice_reference: float = 0.5  # slices are moved to this point of the TR
    grid: GridName = "3mm"  # DPARSF's 61×73×61, or SPM's 79×95×68
    smoothing_mm: float = 0.0  # FWHM of a second, smoothed file; 0 writes none
    qmft: bool = False  # write a denoised file too
    unit_range: bool = False  # scale the smoothed file to between 0 and 1

    def __post_init__(self) -> None:
        if self.drop_volumes < 0:
            raise InputError("The number of volumes to drop cannot be negative.")
        if not 0 <= self.smoothing_mm <= WIDEST_SMOOTHING_MM:
            raise InputError(f"Smoothing must be between 0 and {WIDEST_SMOOTHING_MM} mm.")
        if not 0 <= self.slice_reference <= 1:
            raise InputError("The slice timing reference must be between 0 and 1 of the TR.")
        if self.slice_order not in (None, *SLICE_ORDERS):
            raise InputError(f"The slice order must be one of {', '.join(SLICE_ORDERS)}.")

    @classmethod
    def of(cls, inputs: Inputs) -> "Settings":
        """Return the settings that these inputs ask for."""
        return cls(slice_order=inputs.slice_order, **dict(inputs.preprocessing))

    def applied(self, inputs: Inputs) -> Inputs:
        """Return the inputs, asking for these settings."""
        usual = asdict(Settings(slice_order=self.slice_order))
        steps = tuple((name, each) for name, each in asdict(self).items() if each != usual[name])
        return replace(inputs, slice_order=self.slice_order, preprocessing=steps)


PRESETS: dict[str, Settings] = {
    "default": Settings(),
    "pft": Settings(smoothing_mm=8),
    "mcnne": Settings(slice_reference=0, grid="2mm", smoothing_mm=8, unit_range=True),
    "severity": Settings(drop_volumes=0, smoothing_mm=5, qmft=True),
}
