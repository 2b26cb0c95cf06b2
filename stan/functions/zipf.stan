/** Zipf, gamlss's ZIPF: P(y) proportional to y^-(mu + 1) on y = 1, 2, ... */

/** zeta(1 + excess) - 1 by Euler-Maclaurin summation; infinite unless excess > 0. */
real zeta_less_one(real excess) {
  if (!(excess > 0)) {
    return positive_infinity();
  }
  real s = 1 + excess;
  // Bernoulli numbers B(2j) / (2j)!.
  array[5] real bernoulli = {1.0 / 12, -1.0 / 720, 1.0 / 30240, -1.0 / 1209600, 1.0 / 47900160};
  real series = 0;
  for (k in 1 : 5) {
    int j = 6 - k;
    series = bernoulli[j] + series * (s + 2 * j - 1) * (s + 2 * j) / 144;
  }
  return sum(exp(-s * log(linspaced_vector(10, 2, 11))))
         + exp(-s * log(12)) * (12 / excess + 0.5 + series * s / 12);
}

/**
 * @param y Counts that share the parameter
 * @param log_mu Log of the tail's exponent; larger values give smaller counts
 * @return log P(Y = y) for each count
 */
vector zipf_log_pmf(array[] int y, real log_mu) {
  real mu = exp(log_mu);
  real log_total = log1p(zeta_less_one(mu));
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    log_p[i] = y[i] == 0 ? negative_infinity() : -(mu + 1) * log(y[i]) - log_total;
  }
  return log_p;
}

/** E[Y^k] for k = 1 .. 4; infinite unless mu > k. */
vector zipf_moments(real log_mu) {
  vector[4] moments;
  for (k in 1 : 4) {
    moments[k] = (1 + zeta_less_one(exp(log_mu) - k)) / (1 + zeta_less_one(exp(log_mu)));
  }
  return moments;
}
