  int<lower=1> N; // reports
  array[N] int<lower=0> y; // events in each
  vector<lower=0>[N] weight; // how many reports each row stands for

  // Covariates of each parameter, with a column of ones for an intercept.
  int<lower=0> K_mu;
  int<lower=0> K_sigma;
  int<lower=0> K_nu; // 0 where no count is 0: nu is then 0
  matrix[N, K_mu] X_mu;
  matrix[N, K_sigma] X_sigma;
  matrix[N, K_nu] X_nu;
  vector[N] offset_mu;
  vector[N] offset_sigma;
  vector[N] offset_nu;

  int<lower=0, upper=1> use_priors; // 0 for maximum likelihood, as in the paper
  vector[K_mu] prior_mean_mu;
  vector[K_sigma] prior_mean_sigma;
  vector[K_nu] prior_mean_nu;
  matrix[K_mu, K_mu] prior_covariance_mu;
  matrix[K_sigma, K_sigma] prior_covariance_sigma;
  matrix[K_nu, K_nu] prior_covariance_nu;
