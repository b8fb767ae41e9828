import numpy as np
from matplotlib.cbook import boxplot_stats

from ml_core.cohort.outcome import Measures
from ml_core.cohort.outliers import spreads
from ml_core.quality.checks import CHECKS
from ml_core.quality.verdict import Limits


def spreads_of(lab=None, **columns):
    runs = [
        Measures(checks=dict(zip(columns, row, strict=True)))
        for row in zip(*columns.values(), strict=True)
    ]
    return {spread.id: spread for spread in spreads([*runs, Measures()], lab or {})}


def test_outliers_are_a_box_plots_fliers_on_the_bad_side():
    rng = np.random.default_rng(0)
    motion, tsnr = rng.lognormal(-2, 0.6, 300), 80 + 8 * rng.standard_t(3, 300)
    found = spreads_of(fd_mean=motion, tsnr=tsnr)
    of_motion, of_tsnr = found["fd_mean"], found["tsnr"]
    assert set(of_motion.values[of_motion.outliers]) == set(boxplot_stats(motion)[0]["fliers"])
    fliers = boxplot_stats(tsnr)[0]["fliers"]
    assert fliers.min() < 80 < fliers.max()
    assert set(of_tsnr.values[of_tsnr.outliers]) == set(fliers[fliers < 80])


def test_one_flagged_volume_among_clean_runs_is_no_outlier():
    spread = spreads_of(censored_percent=[0] * 10 + [0.6, 30])["censored_percent"]
    assert np.flatnonzero(spread.outliers).tolist() == [11]


def test_every_check_has_a_strip_and_the_worst_under_the_labs_limits_comes_first():
    assert set(spreads_of(**{check.id: [1.0] for check in CHECKS})) == {c.id for c in CHECKS}
    found = spreads_of({"tsnr": Limits(90, 60)}, fd_mean=[0.1, 0.1, 0.3], tsnr=[100, 80, 50])
    assert list(found) == ["tsnr", "fd_mean"]
    assert found["tsnr"].cautioned.tolist() == [False, True, False, False]
    assert found["tsnr"].failed.tolist() == [False, False, True, False]
