/**
 * Beta negative binomial, gamlss's BNB, of mean mu. WARING is its case nu = 1, and
 * YULE is WARING's case sigma = mu. With n = mu nu / sigma, k = 1 / nu and
 * m = 1 + 1 / sigma, and (x)_y for a rising factorial,
 * P(y) = P(0) (n)_y (k)_y / (y! (n + k + m)_y).
 *
 * Include functions/negative_binomial.stan before this file.
 */

/** The change in Stirling's correction to log Gamma from x to x + step, for x of 12 or more. */
real stirling_change(real x, real step) {
  array[5] real series = {1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188};
  real log_ratio = log1p(step / x);
  real change = 0;
  for (j in 1 : 5) {
    change += series[j] * x ^ (1 - 2 * j) * expm1((1 - 2 * j) * log_ratio);
  }
  return change;
}

/**
 * log P(0) = log B(n, m + k) - log B(n, m). Written so, it would cancel at the family's
 * limits and where P(0) is near 1. Here m is raised by recurrence to where Stirling's
 * series holds, and each difference is taken term by term.
 */
real bnb_log_zero(real n, real k, real m) {
  real x = m;
  real total = 0;
  while (x < 12) {
    total += log1p(n / x * k / (x + n + k));
    x += 1;
  }
  total += n * log1p(k / (x + n)) + k * log1p(n / (x + k))
           - (x - 0.5) * log1p(n / x * k / (x + n + k));
  return -total - stirling_change(x + fmax(n, k), fmin(n, k)) + stirling_change(x, fmin(n, k));
}

/**
 * @param y Counts that share the parameters
 * @param log_mu Log of the mean
 * @param log_sigma Log of the tail's weight; the variance is finite for sigma below 1
 * @param log_nu Log of the dispersion of the NBI that is reached as sigma goes to 0
 * @return log P(Y = y) for each count, with all constants
 */
vector bnb_log_pmf(array[] int y, real log_mu, real log_sigma, real log_nu) {
  real n = exp(log_mu + log_nu - log_sigma);
  real k = exp(-log_nu);
  real m = 1 + exp(-log_sigma);
  real log_zero = bnb_log_zero(n, k, m);
  real slope = log_mu - log_sigma - log(n + k + m);
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    log_p[i] = fma(y[i], slope, log_zero);
    if (y[i] > 1) {
      log_p[i] += nbi_log_rising(y[i], inv(n)) + nbi_log_rising(y[i], inv(k))
                  - nbi_log_rising(y[i], inv(n + k + m)) - lgamma(y[i] + 1);
    }
  }
  return log_p;
}

/** E[Y (Y - 1) ... (Y - r + 1)] for r = 1 .. 4; infinite unless (r - 1) sigma < 1. */
vector bnb_factorial_moments(real log_mu, real log_sigma, real log_nu) {
  real sigma = exp(log_sigma);
  vector[4] moments = rep_vector(exp(log_mu), 4);
  for (r in 1 : 3) {
    moments[r + 1] = moments[r] * (exp(log_mu) + r * exp(log_sigma - log_nu))
                     * (1 + r * exp(log_nu)) / fdim(1, r * sigma);
  }
  return moments;
}
