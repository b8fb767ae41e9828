"""The one list of checks. Each is a small function from a run to a measurement, with its limits.

A function returns None where its check does not apply. docs/quality-checks.md says what
each limit was measured on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ml_core.arrays import Mask
from ml_core.findings import SIDES_DOUBTFUL
from ml_core.quality import timeline
from ml_core.quality.artefacts import SPIKE_LIMIT
from ml_core.quality.masks import BRAIN_ML, regions_filled, share_outside, size_problem
from ml_core.quality.measures import Measures
from ml_core.quality.registration import PROBLEM_FIELD, registered_offset
from ml_core.quality.run import MeasuredRun
from ml_core.quality.sides import asymmetry
from ml_core.quality.verdict import CheckResult, Limits, Measurement, Picture
from ml_core.regions import AAL, CEREBRAL_REGIONS
from ml_core.signals.cleaning import usable_regions
from ml_core.signals.lesions import AFFINE, signal_map
from ml_core.signals.regional import LOST_SHARE, lesion_shares
from ml_core.signals.space import MAX_OFFSET_MM, MIN_EDGE_FIT, MIN_T1_FIT

COVERED_SHARE = 0.5  # of a region
_TOUCHED_SHARE = 0.15
_BLANK_SHARE = 0.001  # of the brightest volume
_MOST_OUTSIDE = 0.45
_FEWEST_SIGNALS = 30
_MOST_LISTED = 5

Measure = Callable[[MeasuredRun], Measurement | None]


@dataclass(frozen=True)
class Check:
    id: str  # MRIQC's name where the definition is the same
    title: str
    unit: str
    limits: Limits
    picture: Picture
    measure: Measure
    higher_is_worse: bool = True
    fatal: bool = False  # a Fail means that these are no brain's signals, however they are cleaned
    code: str = ""  # of its finding, if not `id`
    always_reported: bool = False  # a finding even when it passes

    def apply(self, run: MeasuredRun) -> CheckResult | None:
        if (found := self.measure(run)) is None:
            return None
        return CheckResult(
            self.id, self.title, self.unit, self.limits, self.higher_is_worse, self.picture, found
        )


CHECKS: list[Check] = []


def _check(
    title: str, unit: str, limits: Limits, picture: Picture, **options: Any
) -> Callable[[Measure], Measure]:
    def register(measure: Measure) -> Measure:
        CHECKS.append(Check(measure.__name__, title, unit, limits, picture, measure, **options))
        return measure

    return register


def _needs_image(what: str) -> Measurement:
    return Measurement(None, f"{what} cannot be seen in a regional series.")


def _needs_mni(what: str) -> Measurement:
    return Measurement(None, f"{what} is checked once the run is preprocessed.")


def _numbers(volumes: Sequence[int], first: int = 1) -> str:
    numbers = ", ".join(str(index + first) for index in sorted(volumes)[:_MOST_LISTED])
    return f"{numbers} and {more} more" if (more := len(volumes) - _MOST_LISTED) > 0 else numbers


def _listed(volumes: Sequence[int], run: MeasuredRun) -> str:
    """Number volumes as the time cursor does, and as the scanner did if some were dropped."""
    dropped = run.in_step.start
    acquired = f" ({_numbers(volumes, dropped + 1)} as acquired)" if dropped else ""
    return f"{'volumes' if len(volumes) > 1 else 'volume'} {_numbers(volumes)}{acquired}"


def _indices(volumes: Mask) -> tuple[int, ...]:
    return tuple(np.flatnonzero(volumes).tolist())


_TOO_SHORT = Measurement(None, f"It takes {timeline.FEWEST_VOLUMES} volumes of a brain to tell.")


# What the file holds. Of several faults the first names the verdict, so causes precede effects.


@_check("Doubts about the input", "", Limits(fail=0), Picture.MEAN)
def input_errors(run: MeasuredRun) -> Measurement | None:
    errors = run.context.errors
    return Measurement(len(errors), errors[0].message, errors[0].message) if errors else None


@_check("Frozen signal", "%", Limits(fail=50), Picture.CARPET, fatal=True)
def frozen_percent(run: MeasuredRun) -> Measurement:
    percent = 100 * float(np.sum(run.acquired.change[1:] == 0)) / max(run.count - 1, 1)
    return Measurement(
        min(percent, 100),
        f"{percent:.0f}% of the volumes are the same as the one before.",
        "The signal is frozen: most volumes are the same as the one before.",
    )


@_check("Wrapped values", "%", Limits(fail=0.05), Picture.MEAN, fatal=True)
def wrapped_percent(run: MeasuredRun) -> Measurement:
    if (found := run.acquired.intensities) is None:
        return _needs_image("Integer overflow")
    return Measurement(
        100 * found.wrapped,
        f"{found.wrapped:.2%} of the brain's voxels jump between the ends of the range of values.",
        f"The brightest values overflowed their integer type and wrapped round, in at least "
        f"{found.wrapped:.1%} of the brain: convert the scan again.",
    )


@_check("Clipped values", "%", Limits(0.2, 10), Picture.SD, fatal=True)
def clipped_percent(run: MeasuredRun) -> Measurement:
    if (found := run.acquired.intensities) is None:
        return _needs_image("Clipping")
    return Measurement(
        100 * found.clipped,
        f"{found.clipped:.2%} of the brain's voxels are at the highest value.",
        f"Values are clipped: {found.clipped:.1%} of the brain's voxels are stuck at the highest "
        "value, and their signal is lost. If you can, convert the scan again.",
    )


@_check("Blank volumes", "volumes", Limits(fail=0), Picture.CARPET, fatal=True)
def blank_volumes(run: MeasuredRun) -> Measurement:
    level = run.measures.global_signal
    faint = _BLANK_SHARE * level.max()
    blank = _indices((level < faint) & (level.min() > -faint))  # demeaned data have none
    return Measurement(
        len(blank),
        "No volume is blank.",
        f"{len(blank)} of the {run.count} volumes hold no signal, as when a run is cut short or "
        "padded.",
        blank,
    )


@_check("Interleaved echoes", "×", Limits(fail=2), Picture.CARPET, fatal=True)
def alternation(run: MeasuredRun) -> Measurement:
    if (scores := run.ordered_scores) is None:
        return _TOO_SHORT
    ratio, period = timeline.alternation(scores)
    return Measurement(
        ratio,
        f"A volume is {ratio:.1f} times as far from the next as from a later one.",
        f"The volumes alternate in sets of {period}, as when echoes, or label and control images, "
        "are interleaved in one file: open one of them alone.",
    )


@_check("Volumes in text order", "×", Limits(fail=1.12), Picture.CARPET, fatal=True)
def text_order(run: MeasuredRun) -> Measurement:
    if (scores := run.ordered_scores) is None:
        return _TOO_SHORT
    return Measurement(
        timeline.text_order(scores),
        "The volumes follow each other better than they would if sorted as text.",
        "The volumes are out of order: they were sorted as text (1, 10, 100, 101…). Join them "
        "again in numeric order, or open their folder.",
    )


@_check(
    "Brain signal", "×", Limits(fail=1.3), Picture.CONNECTIVITY, higher_is_worse=False, fatal=True
)
def coupling(run: MeasuredRun) -> Measurement:
    signals = run.measures.signals[run.measures.artefacts.steady]
    if len(signals) < timeline.FEWEST_VOLUMES or signals.shape[1] < _FEWEST_SIGNALS:
        return _TOO_SHORT
    ratio = timeline.correlation_variance(signals)
    return Measurement(
        ratio,
        f"Correlations between places vary {ratio:.1f} times as much as chance would make them.",
        "The signals are no more related to each other than chance would make them, as in noise "
        "or a phantom.",
    )


@_check(
    "Brain size", "mL", Limits(fail=BRAIN_ML[0]), Picture.MEAN, higher_is_worse=False, fatal=True
)
def brain_ml(run: MeasuredRun) -> Measurement | None:
    if run.scan is None or (maps := run.measures.maps) is None or not maps.has_baseline:
        return None
    millilitres = float(maps.mask.sum() * run.scan.voxel_mm.prod() / 1000)
    return Measurement(
        0 if millilitres > BRAIN_ML[1] else millilitres,  # what fills the image is no brain
        f"The brain's mask holds {millilitres:.0f} mL.",
        size_problem(maps.mask, run.scan.voxel_mm),
    )


@_check(
    "Left and right",
    "",
    Limits(fail=0),
    Picture.CONNECTIVITY,
    higher_is_worse=False,
    code=SIDES_DOUBTFUL,
)
def side_asymmetry(run: MeasuredRun) -> Measurement | None:
    if run.scan or run.series is None or run.series.atlas is not AAL or run.context.sides_settled:
        return None
    if np.sum(~run.flagged) < timeline.FEWEST_VOLUMES:
        return _TOO_SHORT
    if (value := asymmetry(run.series.values[~run.flagged])) is None:
        return Measurement(None, "The series is too unlike ABIDE's to tell left from right.")
    return Measurement(
        value,
        f"The AAL atlas's own asymmetry shows at {value:.2f} of its size in ABIDE.",
        "The left and right columns seem to be exchanged: the series is lopsided the opposite "
        "way to the AAL atlas's regions.",
    )


# Where the brain lies.


@_check("Registration", "", Limits(fail=0), Picture.TEMPLATE, fatal=True)
def registration_failed(run: MeasuredRun) -> Measurement | None:
    if run.scan is None or run.series is None or (maps := run.measures.maps) is None:
        return None
    problem = run.context.registration_problem or str(run.scan.metadata.get(PROBLEM_FIELD, ""))
    fit, outside = run.context.template_fit, share_outside(maps.mask, maps.affine)
    if not problem and outside > _MOST_OUTSIDE:
        problem = f"The image is not aligned: {outside:.0%} of it lies outside the template."
    if not problem and fit and fit.edge_fit < MIN_EDGE_FIT and registered_offset(run.scan) is None:
        problem = "The run is said to be in MNI space, but its outline does not fit the template."
    return Measurement(float(bool(problem)), "The brain has the template's outline.", problem)


@_check("Fit to the template", "mm", Limits(MAX_OFFSET_MM, 5), Picture.TEMPLATE, fatal=True)
def template_offset(run: MeasuredRun) -> Measurement:
    if run.scan is None:
        return _needs_image("The fit to the template")
    # Our own registration was judged as it was made, by the T1 where it went through one.
    if (offset := registered_offset(run.scan)) is not None:
        return Measurement(offset, f"The brain was registered to within {offset:.1f} mm.")
    if (fit := run.context.template_fit) is None:
        return _needs_mni("The fit to the template")
    if fit.edge_fit < MIN_EDGE_FIT:
        return Measurement(None, "The image is too unlike the template to say how far off it is.")
    return Measurement(
        fit.offset_mm,
        f"The brain lies within {fit.offset_mm:.1f} mm of the template's.",
        f"The run is said to be in MNI space, but is misregistered: it lies {fit.offset_mm:.1f} mm "
        "from the template, so regions are read in the wrong places.",
    )


@_check("Field map", "", Limits(caution=0), Picture.MEAN)
def fieldmap_unused(run: MeasuredRun) -> Measurement | None:
    if (found := run.context.unwarping) is None or not found.problem:
        return None
    return Measurement(1, "The run has a field map that could not be used, so it is distorted.")


@_check("Distortion", "mm", Limits(caution=15), Picture.DISTORTION)
def displacement(run: MeasuredRun) -> Measurement | None:
    if not run.context.has_fieldmap:
        return None
    if (found := run.context.unwarping) is None:
        return _needs_mni("Distortion")
    if found.problem:
        return None
    sentence = f"The brain was displaced by up to {found.farthest_mm:.1f} mm, which was corrected"
    fit = ""
    if found.t1_fits:
        fit = "; its fit to the T1 went from {:.2f} to {:.2f}".format(*found.t1_fits)
    return Measurement(
        found.farthest_mm,
        f"{sentence}{fit}.",
        f"{sentence}, but signal that has piled up so far cannot be separated again.",
    )


@_check("Fit to the T1", "", Limits(caution=MIN_T1_FIT), Picture.T1, higher_is_worse=False)
def t1_fit(run: MeasuredRun) -> Measurement | None:
    if (likeness := run.context.t1_fit) is not None:
        sentence = f"The run's folds correlate with the T1's at {likeness:.2f}."
        return Measurement(likeness, sentence)
    if run.scan is None or not run.context.has_t1:
        return None
    return Measurement(
        None, "The fit to the T1 is measured when a raw run is preprocessed with it."
    )


@_check("Voids and cavities", "mL", Limits(caution=0), Picture.COVERAGE)
def lesion_ml(run: MeasuredRun) -> Measurement | None:
    if run.scan is None or run.series is None:
        return None
    if not (found := signal_map(run.scan)).lit.any():
        return Measurement(
            None, "Voids and cavities cannot be seen where the mean shows no anatomy."
        )
    if not found.lesion_ml:
        return Measurement(0, "No void or cavity was found.")
    atlas, shares = run.series.atlas, lesion_shares(run.scan, run.series.atlas)
    worst = np.argsort(-shares, kind="stable").tolist()
    lost = [atlas.names[i] for i in worst if shares[i] >= LOST_SHARE]
    touched = [atlas.names[i] for i in worst if _TOUCHED_SHARE <= shares[i] < LOST_SHARE]
    sentence = f"{found.lesion_ml:.0f} mL of the brain give no signal, as in a void or a cavity."
    if lost:
        sentence += f" These regions have no series: {', '.join(lost)}."
    if touched:
        sentence += f" These are averaged without that part: {', '.join(touched)}."
    return Measurement(found.lesion_ml, sentence, sentence)


def _missed(run: MeasuredRun) -> Mask:
    """Return the regions that are less than half covered.

    Ordinary dropout does not count, and nor does a lesion that leaves a region its series.
    """
    assert run.series is not None and run.coverage is not None
    missed = run.coverage < COVERED_SHARE
    if run.scan is None or run.series.coverage is None:
        return missed
    found = signal_map(run.scan)
    filled = regions_filled(found.lit | found.dropout | found.lesions, AFFINE, run.series.atlas)
    in_view = run.series.coverage + lesion_shares(run.scan, run.series.atlas)
    in_view *= usable_regions(run.series)
    return np.asarray(missed & (np.minimum(filled, in_view) < COVERED_SHARE))


@_check(
    "Coverage of the cerebrum",
    "%",
    Limits(95, 75),
    Picture.COVERAGE,
    higher_is_worse=False,
    fatal=True,
    code="coverage",
    always_reported=True,
)
def cerebrum_covered(run: MeasuredRun) -> Measurement | None:
    if run.series is None or run.coverage is None:
        return _needs_mni("Coverage")
    if run.series.atlas is not AAL:
        return None
    missed = _missed(run)
    cerebral = int(missed[: len(CEREBRAL_REGIONS)].sum())
    sentence = (
        f"Regions less than half covered: {cerebral} in the cerebrum "
        f"and {missed.sum() - cerebral} in the cerebellum."
    )
    percent = 100 - 100 * cerebral / len(CEREBRAL_REGIONS)
    if not missed.any():
        sentence = "Every region is covered."
        if run.scan is not None and signal_map(run.scan).lesion_ml:
            sentence = "Every region is in view."
        elif run.coverage.min() < COVERED_SHARE:
            sentence = "Every region is covered, apart from ordinary dropout."
    return Measurement(
        percent,
        sentence,
        f"Only {percent:.0f}% of the cerebrum's regions have signal, which is not a whole brain.",
    )


@_check(
    "Default mode regions out of view",
    "regions",
    Limits(caution=0),
    Picture.COVERAGE,
    code="coverage",
)
def dmn_uncovered(run: MeasuredRun) -> Measurement | None:
    if run.series is None or run.coverage is None:
        return None
    atlas, is_missed = run.series.atlas, _missed(run)
    missed = [atlas.titles[i] for i in atlas.default_mode if is_missed[i]]
    warning = f"Default mode regions lack signal: {'; '.join(missed)}."
    return Measurement(len(missed), "Every default mode region is covered.", warning)


# What happened during the run.


@_check(
    "Head motion", "mm", Limits(0.25, 0.95), Picture.MOTION, code="motion", always_reported=True
)
def fd_mean(run: MeasuredRun) -> Measurement:
    if run.mean_fd is None:
        return Measurement(None, "Head motion is not known, so the verdict leaves it out.")
    return Measurement(run.mean_fd, f"Mean framewise displacement is {run.mean_fd:.2f} mm.")


@_check("Largest movement", "mm", Limits(caution=3), Picture.MOTION)
def fd_max(run: MeasuredRun) -> Measurement:
    if run.displacement is None:
        return Measurement(None, "The largest movement is not known without a trace of the motion.")
    worst, mm = int(run.displacement.argmax()), float(run.displacement.max())
    sentence = f"The largest movement is {mm:.1f} mm, at {_listed([worst], run)}."
    return Measurement(mm, sentence, volumes=(worst,))


@_check("Slice spikes and dropouts", "×", Limits(caution=6), Picture.SPIKES)
def slice_spike(run: MeasuredRun) -> Measurement:
    if (scores := run.acquired.artefacts.spike_scores) is None:
        return _TOO_SHORT if run.scan else _needs_image("A spoilt slice")
    scores = scores[:, run.in_step]
    peaks = scores.max(axis=0)
    count = int(np.sum(peaks > SPIKE_LIMIT))
    volumes = tuple(np.argsort(-peaks)[: max(count, 1)].tolist())
    worst = f"The worst slice changes {peaks.max():.1f} times as much as it usually does."
    named = f"Censored for a spike or dropout in a slice: {_listed(volumes, run)}." if count else ""
    where = int(scores[:, volumes[0]].argmax())
    return Measurement(float(peaks.max()), named or worst, named, volumes, where, bool(count))


@_check("Steps in time", "SD", Limits(caution=4), Picture.CARPET)
def largest_step(run: MeasuredRun) -> Measurement:
    if (sizes := run.step_sizes) is None:
        return _TOO_SHORT if run.series else _needs_mni("A step in the signal")
    size, volumes = float(sizes.max()), run.steps or (int(sizes.argmax()),)
    named = (
        (
            f"The signal steps by {size:.0f} SD at {_listed(volumes, run)}, as when two runs are "
            "joined or the head shifts; that was regressed out."
        )
        if run.steps
        else ""
    )
    sentence = named or f"The largest lasting step in the signal is {size:.1f} SD."
    return Measurement(size, sentence, named, volumes, acted_on=bool(run.steps))


@_check("Order of volumes", "", Limits(caution=0.92), Picture.CARPET)
def discontinuity(run: MeasuredRun) -> Measurement:
    if (scores := run.ordered_scores) is None:
        return _TOO_SHORT
    ratio = timeline.discontinuity(scores)
    return Measurement(
        ratio,
        f"Neighbouring volumes differ {ratio:.2f} times as much as distant ones.",
        "Neighbouring volumes are no more alike than distant ones: they may be out of order.",
    )


@_check("Ghosting", "%", Limits(caution=10), Picture.BACKGROUND)
def ghost_percent(run: MeasuredRun) -> Measurement:
    if (found := run.acquired.intensities) is None:
        return _needs_image("A ghost")
    if found.ghost is None:
        return Measurement(None, "The background was masked out, so a ghost cannot be seen.")
    sentence = f"The ghost, half a field of view away, has {found.ghost:.0%} of the brain's signal."
    return Measurement(100 * found.ghost, sentence)


def _left_out(run: MeasuredRun, reason: str, acquired: Mask, noun: str) -> Measurement:
    """Count the volumes that were dropped or censored for `reason`, numbered as acquired."""
    acquired = acquired.copy()
    acquired[run.in_step] |= run.flags[reason]
    if not (volumes := _indices(acquired)):
        return Measurement(0, f"There are no {noun}.")
    sentence = f"{noun.capitalize()} were left out: {_numbers(volumes)}, as acquired."
    return Measurement(len(volumes), sentence, volumes=_indices(run.flags[reason]), acted_on=True)


@_check("Non-steady-state volumes", "volumes", Limits(), Picture.CARPET, code="non_steady_state")
def dummy_trs(run: MeasuredRun) -> Measurement:
    acquired = run.acquired.artefacts.non_steady_state
    return _left_out(run, "non-steady state", acquired, "non-steady-state volumes")


@_check("Noise volumes", "volumes", Limits(), Picture.CARPET)
def noise_volumes(run: MeasuredRun) -> Measurement:
    return _left_out(run, "noise", run.acquired.artefacts.noise, "noise volumes")


# What is left.


@_check(
    "Flagged volumes", "%", Limits(20, 50), Picture.MOTION, code="volumes", always_reported=True
)
def censored_percent(run: MeasuredRun) -> Measurement:
    flagged = _indices(run.flagged)
    sentence = (
        f"{len(flagged)} of {run.count} volumes {'is' if len(flagged) == 1 else 'are'} flagged."
    )
    return Measurement(100 * len(flagged) / run.count, sentence, volumes=flagged)


@_check("Length", "volumes", Limits(100, 30), Picture.CARPET, higher_is_worse=False, code="volumes")
def size_t(run: MeasuredRun) -> Measurement:
    counted = "1 volume" if run.count == 1 else f"{run.count} volumes"
    return Measurement(run.count, f"The run has {counted}.", f"The run is short: {counted}.")


@_check("Minutes kept", "min", Limits(3, 1), Picture.MOTION, higher_is_worse=False)
def minutes_kept(run: MeasuredRun) -> Measurement:
    if run.tr is None:
        return Measurement(None, "The run's duration is not known without its TR.")
    minutes = float(np.sum(~run.flagged)) * run.tr / 60
    return Measurement(minutes, f"{minutes:.1f} minutes are left after censoring.")


@_check("Degrees of freedom", "", Limits(caution=15), Picture.CONNECTIVITY, higher_is_worse=False)
def degrees_of_freedom(run: MeasuredRun) -> Measurement | None:
    if run.series is None or run.tr is None:
        return None
    left = run.degrees_of_freedom
    return Measurement(
        left, f"Filtering, censoring and regression leave {left} degrees of freedom."
    )


@_check(
    "Temporal SNR", "", Limits(30, 10), Picture.TSNR, higher_is_worse=False, always_reported=True
)
def tsnr(run: MeasuredRun) -> Measurement | None:
    return None if run.context.processed else _median_tsnr(run.acquired, "as acquired")


@_check(
    "Temporal SNR after processing",
    "",
    Limits(30, 10),
    Picture.TSNR,
    higher_is_worse=False,
    code="tsnr",
    always_reported=True,
)
def tsnr_processed(run: MeasuredRun) -> Measurement | None:
    """Interpolation and smoothing raise it, so it cannot be compared with the scanner's own."""
    is_processed = run.context.processed or run.context.acquired is not None
    return _median_tsnr(run.measures, "after processing") if is_processed else None


def _median_tsnr(measures: Measures, when: str) -> Measurement:
    if measures.maps is None:
        return _needs_image("Temporal SNR")
    if (median := measures.maps.median_tsnr) is None:
        return Measurement(None, "Temporal SNR cannot be measured without the run's mean.")
    return Measurement(median, f"Median temporal signal-to-noise ratio is {median:.0f}, {when}.")
