/**
 * The log-likelihood of NBI, ZTNBI or ZANBI over all patterns at once, less its
 * constants. NUTS gets from it the gradient of pattern_log_likelihood's sum in
 * under half the time.
 *
 * @param zero The treatment of zero, as in count_families.stan; not inflated
 * @param eta Linear predictors, one row a pattern
 * @param zeros Each pattern's observations of 0
 * @param positives Each pattern's other observations
 * @param events The sum of each pattern's counts
 * @param y Counts of 2 or more, pooled over the patterns that share a sigma
 * @param weight The observations of each of those
 * @param pattern One pattern with the sigma of each of those
 */
real nbi_kernel(int zero, matrix eta, data vector zeros, data vector positives, data vector events,
                array[] int y, data vector weight, array[] int pattern) {
  vector[rows(eta)] sigma = exp(eta[ : , 2]);
  vector[rows(eta)] spread = log1p_exp(eta[ : , 1] + eta[ : , 2]);
  vector[rows(eta)] log_zero = -spread ./ sigma;
  real total = dot_product(events, eta[ : , 1]) - dot_product(events, spread);
  for (i in 1 : size(y)) {
    total = fma(weight[i], nbi_log_rising(y[i], sigma[pattern[i]]), total);
  }
  if (zero == PLAIN()) {
    return total + dot_product(zeros + positives, log_zero);
  }
  require_mass_above_zero(max(log_zero));
  total += dot_product(positives, log_zero) - dot_product(positives, log1m_exp(log_zero));
  if (zero == TRUNCATED()) {
    return total;
  }
  return total + dot_product(zeros, eta[ : , 3]) - dot_product(zeros + positives, log1p_exp(eta[ : , 3]));
}
