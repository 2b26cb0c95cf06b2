/**
 * Sichel, a Poisson mixed over a generalised inverse Gaussian: gamlss's SI, and
 * SICHEL, which is SI rescaled to have mean mu.
 *
 * Stan has no Bessel K of real order. The trapezoid rule on
 * 2 K(v, x) exp(x) = integral of exp(v t - 2 x sinh(t / 2)^2) dt
 * reaches rounding error in a few dozen nodes, and has gradients in v and x.
 *
 * Include functions/integer_floor.stan before this file.
 */

real bessel_exponent(real t, real order, real x) {
  return order * t - 2 * x * square(sinh(t / 2));
}

/** Nodes to a unit of t, then the first and last node that matter. */
array[] int bessel_grid(real order, real x) {
  real sharpness = sqrt(hypot(order, x));
  real mode = asinh(order / x);
  if (!(sharpness < 1e7 && abs(mode) < 60)) {
    reject("sichel: sigma is outside 1e-14 to about 1e25");
  }
  int density = 4 + integer_floor(1.6 * sharpness);
  int centre = integer_floor(abs(mode) * density) * (mode < 0 ? -1 : 1);
  real negligible = bessel_exponent(mode, order, x) - 38;
  array[3] int grid = {density, centre - 12, centre + 12};
  for (side in 2 : 3) {
    while (bessel_exponent(1.0 * grid[side] / density, order, x) > negligible) {
      grid[side] += (grid[side] - centre) %/% 3;
    }
  }
  return grid;
}

/** Multipliers of (order, x) in the exponent, one row a node. */
matrix bessel_basis(array[] int grid) {
  vector[grid[3] - grid[2] + 1] t = linspaced_vector(grid[3] - grid[2] + 1, grid[2], grid[3])
                                    / grid[1];
  return append_col(t, -2 * square(sinh(t / 2)));
}

/** log(2 K(order, x) exp(x)). */
real log_scaled_bessel_k(real order, real x) {
  array[3] int grid = bessel_grid(order, x);
  return log_sum_exp(bessel_basis(grid) * [order, x]') - log(grid[1]);
}

/** log P(Y = 0) as 1 - E[1 - exp(-mu u)], which keeps its digits near 1. */
real si_log_likely_zero(real log_mu, real x, real nu) {
  array[3] int plain = bessel_grid(nu, x);
  array[3] int tilted = bessel_grid(nu + 1, x);
  array[3] int grid = {plain[1], plain[2],
                       max(plain[3], to_int(ceil(1.0 * plain[1] * tilted[3] / tilted[1])))};
  matrix[grid[3] - grid[2] + 1, 2] basis = bessel_basis(grid);
  vector[rows(basis)] mixing = basis * [nu, x]';
  return log1m_exp(log_sum_exp(mixing + log1m_exp(-exp(log_mu + basis[ : , 1])))
                   - log_sum_exp(mixing));
}

/**
 * @param y Counts that share the parameters
 * @param log_mu Log of the scale, which is not the mean
 * @param log_sigma Log of the dispersion
 * @param nu Shape; -1/2 gives the PIG
 * @return log P(Y = y) for each count, with all constants
 */
vector si_log_pmf(array[] int y, real log_mu, real log_sigma, real nu) {
  real x = exp(-log_sigma);
  real log_root = 0.5 * log1p_exp(log_mu + log_sigma + log2());
  real argument = exp(log_root - log_sigma);
  real log_level = -2 * exp(log_mu - log1p_exp(log_root)) - nu * log_root
                   - log_scaled_bessel_k(nu, x);
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    log_p[i] = log_level + y[i] * (log_mu - log_root) - lgamma(y[i] + 1)
               + log_scaled_bessel_k(y[i] + nu, argument);
    if (y[i] == 0 && log_p[i] > -1e-3) {
      log_p[i] = si_log_likely_zero(log_mu, x, nu);
    }
  }
  return log_p;
}

/** log E[u^k] of the mixing variable. */
real si_log_mixing_moment(int k, real log_sigma, real nu) {
  return log_scaled_bessel_k(nu + k, exp(-log_sigma)) - log_scaled_bessel_k(nu, exp(-log_sigma));
}

/** SI's log mu for the SICHEL of log mean log_mu. */
real sichel_log_scale(real log_mu, real log_sigma, real nu) {
  return log_mu - si_log_mixing_moment(1, log_sigma, nu);
}

/** E[Y (Y - 1) ... (Y - k + 1)] for k = 1 .. 4. */
vector si_factorial_moments(real log_mu, real log_sigma, real nu) {
  vector[4] moments;
  for (k in 1 : 4) {
    moments[k] = exp(k * log_mu + si_log_mixing_moment(k, log_sigma, nu));
  }
  return moments;
}
