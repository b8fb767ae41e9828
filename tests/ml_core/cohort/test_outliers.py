import numpy as np
from matplotlib.cbook import boxplot_stats

from ml_core.cohort.outcome import Measures
from ml_core.cohort.outliers import spreads


def test_outliers_are_a_box_plots_fliers_on_the_bad_side():
    rng = np.random.default_rng(0)
    motion, tsnr = rng.lognormal(-2, 0.6, 300), 80 + 8 * rng.standard_t(3, 300)
    runs = [Measures(mean_fd=fd, median_tsnr=t) for fd, t in zip(motion, tsnr, strict=True)]
    of_motion, of_tsnr = spreads([*runs, Measures()])
    assert set(of_motion.values[of_motion.outliers]) == set(boxplot_stats(motion)[0]["fliers"])
    fliers = boxplot_stats(tsnr)[0]["fliers"]
    assert fliers.min() < 80 < fliers.max()
    assert set(of_tsnr.values[of_tsnr.outliers]) == set(fliers[fliers < 80])


def test_one_flagged_volume_among_clean_runs_is_no_outlier():
    (spread,) = spreads([Measures(flagged_percent=share) for share in [0] * 10 + [0.6, 30]])
    assert np.flatnonzero(spread.outliers).tolist() == [11]
