/**
 * Efron's double Poisson, gamlss's DPO, normalised by summation. The mean is
 * near mu and the variance near sigma mu; neither is exact.
 *
 * Include functions/integer_floor.stan before this file.
 */

/**
 * The parts of the log kernel that hold no parameter, one row a count, less
 * their values at the anchor so that a tiny sigma magnifies no rounding.
 */
matrix double_poisson_basis(array[] int y, int anchor) {
  matrix[size(y), 3] basis;
  real scale = max(anchor, 1);
  real at_anchor = lmultiply(anchor, scale) - anchor - lgamma(anchor + 1);
  for (i in 1 : size(y)) {
    basis[i, 1] = lmultiply(y[i], y[i]) - y[i] - lgamma(y[i] + 1) - at_anchor;
    basis[i, 2] = y[i] - anchor;
    basis[i, 3] = y[i] - anchor - lmultiply(y[i], y[i] / scale);
  }
  return basis;
}

/** First and last count whose probability is not lost in rounding. */
array[] int double_poisson_window(real log_mu, real log_sigma) {
  real mu = exp(log_mu);
  real depth = 34 * exp(log_sigma);
  // Bernstein's bound on the Poisson deviance, tightened by two Newton steps.
  real last = 1 + mu + depth / 3 + sqrt(square(depth) / 9 + 2 * depth * mu);
  for (n in 1 : 2) {
    last = (depth + last - mu) / (log(last) - log_mu);
  }
  array[2] int window = {integer_floor(mu - sqrt(2 * depth * mu)), integer_floor(last) + 3};
  if (!(last < 1e9) || window[2] - window[1] > 200000) {
    reject("double_poisson: the normalising sum needs more than 200,000 terms");
  }
  return window;
}

/**
 * @param y Counts that share the parameters
 * @param log_mu Log of the location
 * @param log_sigma Log of the dispersion; 0 gives the Poisson
 * @return log P(Y = y) for each count, with all constants
 */
vector double_poisson_log_pmf(array[] int y, real log_mu, real log_sigma) {
  array[2] int window = double_poisson_window(log_mu, log_sigma);
  int anchor = integer_floor(exp(log_mu) + 0.5);
  int first = anchor == 0 ? 1 : window[1];
  real precision = exp(-log_sigma);
  vector[3] weights = [1, (log_mu - log(max(anchor, 1))) * precision, precision]';
  real log_total = log_sum_exp(
      double_poisson_basis(linspaced_int_array(window[2] - first + 1, first, window[2]), anchor)
      * weights);
  if (anchor == 0) {
    // Zero's term is added last, so that 1 - P(0) keeps its digits.
    log_total = log1p_exp(log_total);
  }
  return double_poisson_basis(y, anchor) * weights - log_total;
}

/** log P(Y = y) for one count; see double_poisson_log_pmf. */
real double_poisson_lpmf(int y, real log_mu, real log_sigma) {
  return double_poisson_log_pmf({y}, log_mu, log_sigma)[1];
}
