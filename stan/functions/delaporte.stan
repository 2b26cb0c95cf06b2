/**
 * Delaporte, gamlss's DEL: a Poisson of mean mu nu plus an NBI of mean
 * mu (1 - nu) and dispersion sigma.
 *
 * @param y Counts that share the parameters, in rising order
 * @param log_mu Log of the mean
 * @param log_sigma Log of the dispersion of the NBI part
 * @param logit_nu Log odds of the Poisson part's share of the mean
 * @return log P(Y = y) for each count, with all constants
 */
vector delaporte_log_pmf(array[] int y, real log_mu, real log_sigma, real logit_nu) {
  real steady = exp(log_mu + log_inv_logit(logit_nu));
  real log_varying = log_mu + log1m_inv_logit(logit_nu);
  real spread = log1p_exp(log_varying + log_sigma);
  real decay = inv_logit(log_varying + log_sigma);
  real drive = exp(log_varying - spread);
  real log_level = -steady - spread * exp(-log_sigma);
  // Sum of decay^j P(k - j) / P(k). Carrying it avoids the usual recursion's subtraction.
  real history = 1;
  int reached = 0;
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    while (reached < y[i]) {
      reached += 1;
      real ratio = fma(drive, history, steady) / reached;
      history = fma(decay, history / ratio, 1);
      log_level += log(ratio);
    }
    log_p[i] = log_level;
  }
  return log_p;
}

/** E[Y (Y - 1) ... (Y - k + 1)] for k = 1 .. 4. Needs functions/negative_binomial.stan. */
vector delaporte_factorial_moments(real log_mu, real log_sigma, real logit_nu) {
  real steady = exp(log_mu + log_inv_logit(logit_nu));
  vector[4] varying = nbi_factorial_moments(log_mu + log1m_inv_logit(logit_nu), log_sigma);
  vector[4] moments;
  for (k in 1 : 4) {
    moments[k] = steady ^ k;
    for (j in 1 : k) {
      moments[k] += choose(k, j) * varying[j] * steady ^ (k - j);
    }
  }
  return moments;
}
