/**
 * Zero-adjusted negative binomial regression, written as in "Modeling Adverse Events Counts
 * in the Bulgarian Pharmacovigilance Database". count_regression.stan has the same posterior.
 *
 * P(0) = nu, and P(y) = (1 - nu) f(y) / (1 - f(0)) above 0, where f has mean mu and variance
 * mu + sigma mu^2.
 */
functions {
  /** The paper's equation 8. */
  real nbi_lpmf(int y, real mu, real sigma) {
    return neg_binomial_2_lpmf(y | mu, 1 / sigma);
  }
}
data {
  #include fragments/count_plain_data.stan
}
parameters {
  vector[K_mu] beta_mu;
  vector[K_sigma] beta_sigma;
  vector[K_nu] beta_nu;
}
model {
  if (use_priors) {
    beta_mu ~ multi_normal(prior_mean_mu, prior_covariance_mu);
    beta_sigma ~ multi_normal(prior_mean_sigma, prior_covariance_sigma);
    if (K_nu > 0) {
      beta_nu ~ multi_normal(prior_mean_nu, prior_covariance_nu);
    }
  }
  vector[N] mu = exp(offset_mu + X_mu * beta_mu);
  vector[N] sigma = exp(offset_sigma + X_sigma * beta_sigma);
  vector[N] nu = K_nu > 0 ? inv_logit(offset_nu + X_nu * beta_nu) : zeros_vector(N);
  for (i in 1 : N) {
    if (y[i] == 0) {
      target += weight[i] * log(nu[i]);
    } else {
      target += weight[i] * (log1m(nu[i]) + nbi_lpmf(y[i] | mu[i], sigma[i])
                             - log1m_exp(nbi_lpmf(0 | mu[i], sigma[i])));
    }
  }
}
