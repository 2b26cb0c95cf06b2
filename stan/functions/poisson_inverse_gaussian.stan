/**
 * Poisson-inverse Gaussian, gamlss's PIG: mean mu and variance mu + sigma mu^2.
 * Its Bessel functions have half-integer order, so K(y - 1/2) / K(1/2) is a
 * polynomial with a recursion of positive terms, and no Bessel call is needed.
 *
 * @param y Counts that share the parameters, in rising order
 * @param log_mu Log of the mean
 * @param log_sigma Log of the dispersion
 * @return log P(Y = y) for each count, with all constants
 */
vector pig_log_pmf(array[] int y, real log_mu, real log_sigma) {
  real log_root = 0.5 * log1p_exp(log_mu + log_sigma + log2());
  real slope = log_mu - log_root;
  real inverse_argument = exp(log_sigma - log_root);
  real log_level = -2 * exp(log_mu - log1p_exp(log_root));
  real earlier = 1;
  real bessel = earlier;
  int reached = 1;
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    while (reached < y[i]) {
      real later = fma((2 * reached - 1) * inverse_argument, bessel, earlier);
      earlier = bessel;
      bessel = later;
      reached += 1;
      if (bessel > 1e100) {
        log_level += log(bessel);
        earlier /= bessel;
        bessel = 1;
      }
    }
    log_p[i] = y[i] == 0 ? log_level : fma(y[i], slope, log_level);
    if (y[i] > 1) {
      log_p[i] += log(bessel) - lgamma(y[i] + 1);
    }
  }
  return log_p;
}

/** E[Y (Y - 1) ... (Y - k + 1)] for k = 1 .. 4. */
vector pig_factorial_moments(real log_mu, real log_sigma) {
  real s = exp(log_sigma);
  return exp([1, 2, 3, 4]' * log_mu)
         .* [1, 1 + s, 1 + 3 * s * (1 + s), 1 + s * (6 + 15 * s * (1 + s))]';
}
