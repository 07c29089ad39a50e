"""The Gaussian process of the Bayesian phase: a Matern 5/2 kernel with a learned Mahalanobis metric.

Equation numbers are those of Rasmussen and Williams, Gaussian Processes for Machine Learning (2006).
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

from optbench.algorithms.opt_ia_plus.matern import compute_matern_matrix
from optbench.compiled.arrays import Array

# Normal priors on the hyperparameters
_LOG_SCALE_STD = 0.7
_SHEAR_STD = 0.3
_LOG_NOISE_MEAN = -12.0
_LOG_NOISE_STD = 3.0
_MIN_LOG_NOISE, _MAX_LOG_NOISE = -23, 1


class MetricGaussianProcess:
    """A process in which the length of a step is |step @ metric|, with metric = diag(scales) @ (I + shears).

    The hyperparameter vector holds n log scales, n * n shears and the log noise. Each fit continues from the last.
    """

    def __init__(self, n: int, log_noise_mean: float = _LOG_NOISE_MEAN) -> None:
        self.metric = np.eye(n)
        self._n = n
        self._log_noise_mean = log_noise_mean
        self._theta = np.r_[np.zeros(n + n * n), log_noise_mean]
        self._max_step_sizes = np.r_[np.full(n, 0.3), np.full(n * n, 0.1), 1.0]
        self._step_sizes = np.full(len(self._theta), 0.1)
        self._previous_signs = np.zeros(len(self._theta))

    def fit_and_adapt(self, x: Array, y: Array, noise_factors: Array | float = 1.0) -> None:
        """Condition on the rows of `x`, and take one ascent step on the hyperparameters' posterior for the next fit.

        The constant mean and the signal variance have closed-form maximum likelihood estimates. The noise variance of
        each row is multiplied by its element of `noise_factors`.
        """
        n = self._n
        count = len(y)
        log_scales = self._theta[:n]
        shears = self._theta[n:-1].reshape(n, n)
        log_noise = self._theta[-1]
        scales = np.exp(log_scales)[:, None]
        self.noise = math.exp(log_noise)
        self.metric = scales * (np.eye(n) + shears)
        self._input_scale = math.sqrt(np.vdot(x, x) / count) + 1e-100
        self._inputs = self.transform_inputs(x)

        # The posterior (algorithm 2.1)
        covariance, kernel_derivatives = compute_matern_matrix(self._inputs, self._inputs)
        self._inverse_factor = self._invert_factor(covariance, noise_factors)
        precision = self._inverse_factor.T @ self._inverse_factor
        column_sums = precision.sum(axis=0)
        self._mean = column_sums @ y / column_sums.sum()
        residuals = self._inverse_factor @ (y - self._mean)
        self._alpha = residuals @ self._inverse_factor
        self.signal_variance = residuals @ residuals / count + 1e-300

        # The gradient of the log likelihood (5.9) by the covariance and by the metric
        d_covariance = np.outer(self._alpha, self._alpha / self.signal_variance) - precision
        pair_weights = d_covariance * kernel_derivatives
        weighted_differences = pair_weights @ self._inputs - pair_weights.sum(axis=1)[:, None] * self._inputs
        d_metric = x.T @ weighted_differences / self._input_scale

        # The gradient of the log posterior by each hyperparameter
        mean_log_scale = log_scales.mean()
        d_log_scales = (d_metric * self.metric).sum(axis=1) - (log_scales - mean_log_scale) / _LOG_SCALE_STD**2
        d_log_scales -= mean_log_scale / (4 * n)
        d_shears = scales * d_metric - shears / _SHEAR_STD**2
        np.fill_diagonal(d_shears, 0)
        d_log_noise = self.noise * (d_covariance.diagonal() * noise_factors).sum() / 2
        d_log_noise -= (log_noise - self._log_noise_mean) / _LOG_NOISE_STD**2
        self._apply_rprop(np.sign(np.concatenate([d_log_scales, d_shears.ravel(), [d_log_noise]])))

    def transform_inputs(self, x: Array) -> Array:
        """Map the rows of `x` to coordinates in which the metric is Euclidean."""
        return x @ (self.metric / self._input_scale)

    def predict_posterior(self, inputs: Array) -> tuple[Array, Array]:
        """Return the posterior mean and the row v = L^-1 k for each of the transformed `inputs`.

        The posterior covariance of inputs i and j is signal_variance * (k(i, j) - v_i . v_j).
        """
        covariances, _ = compute_matern_matrix(inputs, self._inputs)
        return self._mean + covariances @ self._alpha, covariances @ self._inverse_factor.T

    def create_predictor(self, y: Array) -> Callable[[Array], Array]:
        """Return the posterior means of other outputs, the columns of `y`, as a function of transformed inputs."""
        prior_means = y.mean(axis=0)
        alphas = self._inverse_factor.T @ (self._inverse_factor @ (y - prior_means))
        return lambda inputs: prior_means + compute_matern_matrix(inputs, self._inputs)[0] @ alphas

    def compute_log_likelihoods(self, y: Array) -> Array:
        """Return the log likelihood of each column of `y` under the last fit's covariance, up to a constant."""
        ones = self._inverse_factor.sum(axis=1)
        residuals = self._inverse_factor @ y
        residuals -= np.outer(ones, ones @ residuals / (ones @ ones))
        return -len(y) / 2 * np.log(np.square(residuals).sum(axis=0) + 1e-300)

    def compute_leave_one_out_residuals(self) -> tuple[Array, Array]:
        """Return each row's residual when predicted from the others, and its variance (5.12)."""
        precisions = np.square(self._inverse_factor).sum(axis=0)
        return self._alpha / precisions, self.signal_variance / precisions

    def compute_sampling_matrix(self) -> Array:
        """Return S such that, for a standard normal z, z @ S is isotropic in the metric with a mean variance of 1."""
        inverse = np.linalg.inv(self.metric)
        return inverse / math.sqrt(np.vdot(inverse, inverse) / self._n)

    def _invert_factor(self, covariance: Array, noise_factors: Array | float) -> Array:
        """Return L^-1, where L L^T = covariance + noise diag(noise_factors). Increase `noise` until L exists."""
        while True:
            factor, error_code = dpotrf(covariance + self.noise * noise_factors * np.eye(len(covariance)), lower=1)
            if not error_code:
                return dtrtri(factor, lower=1)[0]
            self.noise *= 100

    def _apply_rprop(self, signs: Array) -> None:
        """Take one Rprop step: a hyperparameter's step size grows while its gradient keeps its sign."""
        self._step_sizes *= np.where(signs * self._previous_signs > 0, 1.2, 0.5)
        self._step_sizes = np.minimum(np.maximum(self._step_sizes, self._max_step_sizes / 15), self._max_step_sizes)
        self._theta += signs * self._step_sizes
        self._theta[-1] = min(max(self._theta[-1], _MIN_LOG_NOISE), _MAX_LOG_NOISE)
        self._previous_signs = signs
