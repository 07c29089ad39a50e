"""A Gaussian process regression of one noisy output, with a fitted noise variance and bounded influence of outliers."""

import numpy as np

from optbench.algorithms.opt_ia_plus.gaussian_process import MetricGaussianProcess
from optbench.compiled.arrays import Array

_LOG_NOISE_MEAN = -4.0  # of the prior, relative to the signal variance
_OUTLIER_THRESHOLD = 2.0  # standard deviations of a leave-one-out residual
_MEAN_MARGIN = 1.5
_REFERENCE_QUANTILE = 0.25
_WARP_SCALES = 2.0 ** np.arange(1, 14)  # in multiples of the spread of the lowest values


class NoisyRegression:
    """Regresses a warped output: linear up to a reference value, and logarithmic far above it.

    Attributes:
        process: The Gaussian process of the warped values, in which the reference value is 0.
    """

    def __init__(self, feature_count: int, is_constraint: bool) -> None:
        self.process = MetricGaussianProcess(feature_count, _LOG_NOISE_MEAN)
        self._is_constraint = is_constraint
        self._warp_index = 2

    def fit_means(self, x: Array, means: Array, counts: Array) -> None:
        """Fit to `means`, each of `counts` evaluations at its row of `x`, and adapt the hyperparameters."""
        low, reference, median = np.quantile(means, [0.05, _REFERENCE_QUANTILE, 0.5])
        if self._is_constraint:
            reference, spread = 0.0, np.quantile(np.abs(means), _REFERENCE_QUANTILE)
        else:
            spread = median - low
        gaps = (means - reference) / (spread or np.ptp(means) or 1.0)
        excesses = np.maximum(gaps.clip(max=1e100), 0)[:, None] / _WARP_SCALES
        warped = gaps.clip(-1e100, 0)[:, None] + _WARP_SCALES * np.log1p(excesses)
        targets = warped[:, self._warp_index]
        self.process.fit_and_adapt(x, targets, 1 / counts)

        # The noise variance of an outlier grows with its squared residual.
        residuals, variances = self.process.compute_leave_one_out_residuals()
        outlier_factors = np.maximum(np.square(residuals) / variances / _OUTLIER_THRESHOLD**2, 1)
        self.process.fit_and_adapt(x, targets, outlier_factors / counts)

        # Move towards the warp with the highest likelihood, which includes its Jacobian.
        log_likelihoods = self.process.compute_log_likelihoods(warped) - np.log1p(excesses).sum(axis=0)
        self._warp_index += int(np.sign(log_likelihoods.argmax() - self._warp_index))

    def predict_upper_bound(self, x: Array, kappa: float, sample_count: float) -> Array:
        """Return an upper bound on the mean of `sample_count` new samples at each row of `x`.

        It includes `kappa` posterior standard deviations, and `_MEAN_MARGIN` standard errors of that mean.
        """
        means, v = self.process.predict_posterior(self.process.transform_inputs(x))
        variances = np.abs(1 - np.einsum("ij,ij->i", v, v))
        margins = np.sqrt(variances) * kappa + _MEAN_MARGIN * np.sqrt(self.process.noise / sample_count)
        return means + np.sqrt(self.process.signal_variance) * margins
