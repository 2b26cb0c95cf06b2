/**
 * Generalised Poisson, gamlss's GPO: mean mu and variance mu (1 + sigma mu)^2.
 *
 * @param y Counts that share the parameters
 * @param log_mu Log of the mean
 * @param log_sigma Log of the dispersion
 * @return log P(Y = y) for each count, with all constants
 */
vector gpo_log_pmf(array[] int y, real log_mu, real log_sigma) {
  real sigma = exp(log_sigma);
  real log_rate = log_mu - log1p_exp(log_mu + log_sigma);
  real rate = exp(log_rate);
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    log_p[i] = y[i] * log_rate + (y[i] - 1) * log1p(sigma * y[i]) - rate * (1 + sigma * y[i])
               - lgamma(y[i] + 1);
  }
  return log_p;
}

/** E[Y^k] for k = 1 .. 4, from the cumulants. */
vector gpo_moments(real log_mu, real log_sigma) {
  real mu = exp(log_mu);
  real share = inv_logit(log_mu + log_sigma);
  real inflation = square(1 + exp(log_mu + log_sigma));
  real second = mu * inflation;
  real third = second * inflation * (1 + 2 * share);
  real fourth = second * square(inflation) * (1 + 8 * share + 6 * square(share));
  return [mu, second + mu ^ 2, third + 3 * second * mu + mu ^ 3,
          fourth + 4 * third * mu + 3 * second ^ 2 + 6 * second * mu ^ 2 + mu ^ 4]';
}
