/**
 * Logarithmic series, gamlss's LG, on y = 1, 2, ...
 *
 * @param y Counts that share the parameter
 * @param logit_mu Log odds of mu, the limit of P(y + 1) / P(y)
 * @return log P(Y = y) for each count
 */
vector logarithmic_log_pmf(array[] int y, real logit_mu) {
  real log_mu = log_inv_logit(logit_mu);
  real log_total = log(log1p_exp(logit_mu));
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    log_p[i] = y[i] == 0 ? negative_infinity() : y[i] * log_mu - log(y[i]) - log_total;
  }
  return log_p;
}

/** E[Y (Y - 1) ... (Y - k + 1)] for k = 1 .. 4. */
vector logarithmic_factorial_moments(real logit_mu) {
  return [1, 1, 2, 6]' .* exp([1, 2, 3, 4]' * logit_mu) / log1p_exp(logit_mu);
}
