"""The limits behind pass, caution and fail, each with its sentence."""

import numpy as np

from ml_core.arrays import Floats, Mask
from ml_core.findings import Finding, Level, info, warning
from ml_core.quality.measures import Measures, regress_out, trends, z_scores
from ml_core.regions import AAL, CEREBRAL_REGIONS

PROBLEM_FIELD = "RegistrationProblem"  # in the sidecar of a run that we failed to normalise

FD_LIMIT_MM = 0.5
DVARS_LIMIT = 1.5
REGIONAL_DVARS_LIMIT = 2.5  # regional means average the noise away, so their changes vary more

# Each pair is the limit for caution, then for fail.
MEAN_FD_MM = (0.25, 0.55)
FLAGGED_SHARE = (0.2, 0.5)
TSNR = (30.0, 10.0)
VOLUMES = (100, 30)

COVERED_SHARE = 0.5  # of a region
LEAST_CEREBRUM = 0.75
BRAIN_ML = (600, 4000)
MOST_OUTSIDE = 0.45


def size_problem(brain: Mask, voxel_mm: Floats) -> str:
    millilitres = brain.sum() * voxel_mm.prod() / 1000
    if millilitres < BRAIN_ML[0]:
        return f"The image holds only {millilitres:.0f} mL of tissue, too little for a whole brain."
    if millilitres > BRAIN_ML[1]:
        return f"The image shows no brain: its bright part measures {millilitres:.0f} mL."
    return ""


def coverage_problem(coverage: Floats | None) -> str:
    if coverage is None:
        return ""
    share = np.mean(coverage[: len(CEREBRAL_REGIONS)] >= COVERED_SHARE)
    if share >= LEAST_CEREBRUM:
        return ""
    return f"Only {share:.0%} of the cerebrum's regions have signal, which is not a whole brain."


def alignment_problem(share_outside: float) -> str:
    if share_outside <= MOST_OUTSIDE:
        return ""
    return f"The image is not aligned: {share_outside:.0%} of it lies outside the template."


def judge_motion(mean_fd: float | None) -> Finding:
    if mean_fd is None:
        return info("motion_unknown", "Head motion is not known, so the verdict leaves it out.")
    caution, fail = MEAN_FD_MM
    level = _level(mean_fd > caution, mean_fd > fail)
    limit = {Level.INFO: f"within the {caution}", Level.WARNING: f"over the {caution}"}.get(
        level, f"over the {fail}"
    )
    message = f"Mean framewise displacement is {mean_fd:.2f} mm, {limit} mm limit."
    return Finding(level, "motion", message)


def judge_volumes(flagged: Mask) -> Finding:
    count, bad = len(flagged), int(flagged.sum())
    if count < VOLUMES[0]:
        message = f"The run is short: {count} volume{'s' * (count != 1)}, {bad} flagged."
    else:
        message = f"{bad} of {count} volumes {'is' if bad == 1 else 'are'} flagged."
    caution, fail = (
        count < fewest or bad > share * count
        for fewest, share in zip(VOLUMES, FLAGGED_SHARE, strict=True)
    )
    return Finding(_level(caution, fail), "volumes", message)


def judge_tsnr(tsnr: float | None) -> Finding | None:
    if tsnr is None:
        return None
    level = _level(tsnr < TSNR[0], tsnr < TSNR[1])
    remark = "" if level is Level.INFO else ", which is low"
    return Finding(level, "tsnr", f"Median temporal signal-to-noise ratio is {tsnr:.0f}{remark}.")


def judge_coverage(coverage: Floats | None) -> Finding | None:
    if coverage is None:
        return None
    missed = np.flatnonzero(coverage < COVERED_SHARE).tolist()
    if not missed:
        return info("coverage", "Every region is covered.")
    if in_network := [AAL.names[index] for index in missed if index in AAL.default_mode]:
        names = ", ".join(in_network)
        return warning("coverage", f"Default mode regions lack signal: {names}.")
    cerebral = sum(index in CEREBRAL_REGIONS for index in missed)
    return Finding(
        _level(cerebral > 4, False),
        "coverage",
        f"Regions less than half covered: {cerebral} in the cerebrum "
        f"and {len(missed) - cerebral} in the cerebellum.",
    )


def _level(caution: bool, fail: bool) -> Level:
    return Level.ERROR if fail else Level.WARNING if caution else Level.INFO


FEWEST_VOLUMES = 30  # fewer cannot tell a network from chance
FEWEST_SIGNALS = 30
LEAST_COUPLING = 1.3
BLANK_SHARE = 0.001  # of the brightest volume
NEIGHBOURLY = 0.001  # the variance that smoothing alone gives, by joining neighbouring places


def correlation_variance(signals: Floats) -> float:
    """Variance of the correlations between places, over what unrelated signals would show.

    About 1 for noise of any spectrum: the chance level is Bartlett's, from the spectra. Drift and
    the signal common to all places are removed first, because a phantom has those too.
    """
    steps = np.diff(signals, axis=0)
    count, places = steps.shape
    scaled = z_scores(regress_out(steps, trends(count, 1)))
    own = z_scores(regress_out(scaled, scaled.mean(axis=1, keepdims=True)))
    correlations = (own.T @ own / count)[~np.eye(places, dtype=bool)]
    power = np.abs(np.fft.rfft(own, axis=0)) ** 2 / count**2
    chance = 2 * (np.square(power.sum(axis=1)).sum() - np.square(power).sum()) / len(correlations)
    return float(correlations.var() / (chance + NEIGHBOURLY))


def implausibility(measures: Measures) -> str:
    """Why these are not a brain's signals; empty if they may be."""
    count, places = measures.signals.shape
    if count > 1 and np.mean(measures.change[1:] == 0) > 0.5:
        return "The signal is frozen: most volumes are the same as the one before."
    if blank := _blank_volumes(measures.global_signal):
        return (
            f"{blank} of the {count} volumes hold no signal, as when a run is cut short or padded."
        )
    testable = count >= FEWEST_VOLUMES and places >= FEWEST_SIGNALS
    if testable and correlation_variance(measures.signals) < LEAST_COUPLING:
        return (
            "The signals are no more related to each other than chance would make them, "
            "as in noise or a phantom."
        )
    return ""


def _blank_volumes(global_signal: Floats) -> int:
    """The jump to an empty volume outweighs every real fluctuation. Demeaned data make none."""
    faint = BLANK_SHARE * global_signal.max()
    return int(np.sum(global_signal < faint)) if global_signal.min() > -faint else 0
