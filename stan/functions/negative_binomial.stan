/**
 * Negative binomial, gamlss's NBI: mean mu and variance mu + sigma mu^2.
 * Values and gradients stay exact as sigma goes to 0, the Poisson limit.
 */

/** Sum of log(1 + k sigma) over k = 1 .. y - 1, for y of 2 or more. */
real nbi_log_rising(int y, real sigma) {
  if (y <= 10 && sigma < 1e20) {
    real product = 1 + sigma;
    for (k in 2 : (y - 1)) {
      product *= fma(k, sigma, 1);
    }
    return log(product);
  }
  real size = inv(sigma);
  if (size < 100) {
    return lgamma(y + size) - lgamma(size) + y * log(sigma);
  }
  // Stirling's series, since the two log gammas would cancel.
  real shrunk = inv(size + y);
  return (size + y - 0.5) * log1p(y * sigma) - y + (shrunk - sigma) / 12
         - (shrunk ^ 3 - sigma ^ 3) / 360;
}

/**
 * @param y Counts that share the parameters
 * @param log_mu Log of the mean
 * @param log_sigma Log of the dispersion
 * @return log P(Y = y) for each count, with all constants
 */
vector nbi_log_pmf(array[] int y, real log_mu, real log_sigma) {
  real sigma = exp(log_sigma);
  real spread = log1p_exp(log_mu + log_sigma);
  real slope = log_mu - spread;
  real log_zero = -spread / sigma;
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    if (y[i] < 2) {
      log_p[i] = y[i] == 0 ? log_zero : log_zero + slope;
    } else {
      log_p[i] = fma(y[i], slope, log_zero) + nbi_log_rising(y[i], sigma) - lgamma(y[i] + 1);
    }
  }
  return log_p;
}

/** log P(Y = y) for one count; see nbi_log_pmf. */
real nbi_lpmf(int y, real log_mu, real log_sigma) {
  return nbi_log_pmf({y}, log_mu, log_sigma)[1];
}

/** E[Y (Y - 1) ... (Y - k + 1)] for k = 1 .. 4. */
vector nbi_factorial_moments(real log_mu, real log_sigma) {
  return exp(cumulative_sum(log_mu + log1p([0, 1, 2, 3]' * exp(log_sigma))));
}
