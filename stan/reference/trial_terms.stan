/**
 * Berry and Berry's three-level model, as in their paper: one row a term, one arm against a control.
 * trial_terms.stan has the same posterior, and samples it faster.
 */
functions {
  /** Subjects with the event are binomial in subjects, or else Poisson in time at risk. */
  real count_lpmf(int y, real eta, data real size, int use_time) {
    return use_time ? poisson_log_lpmf(y | eta + log(size)) : binomial_logit_lpmf(y | to_int(size), eta);
  }
}
data {
  int<lower=1> J;                         // terms
  int<lower=1> B;                         // body systems
  array[J] int<lower=1, upper=B> body;
  int<lower=0, upper=1> use_time;         // sizes are times at risk, not subjects
  array[J] int<lower=0> y_control;        // subjects with the event
  array[J] int<lower=0> y_treated;
  vector<lower=0>[J] size_control;
  vector<lower=0>[J] size_treated;
}
parameters {
  real mu_gamma_0;
  real mu_theta_0;
  real<lower=0> tau2_gamma;
  real<lower=0> tau2_theta;
  real<lower=1> null_a;
  real<lower=1> null_c;
  vector[B] mu_gamma;
  vector[B] mu_theta;
  vector<lower=0>[B] sigma2_gamma;
  vector<lower=0>[B] sigma2_theta;
  vector<lower=0, upper=1>[B] prob_null;
  vector[J] gamma;                        // the control's log odds, or log rate
  vector[J] theta;                        // the effect, if there is one
}
transformed parameters {
  // Stan has no discrete parameters, so each term is weighed with and without an effect.
  vector[J] lp_none;
  vector[J] lp_some;
  for (j in 1:J) {
    lp_none[j] = log(prob_null[body[j]]) + count_lpmf(y_treated[j] | gamma[j], size_treated[j], use_time);
    lp_some[j] = log1m(prob_null[body[j]])
                 + count_lpmf(y_treated[j] | gamma[j] + theta[j], size_treated[j], use_time);
  }
}
model {
  mu_gamma_0 ~ normal(0, sqrt(10));
  mu_theta_0 ~ normal(0, sqrt(10));
  tau2_gamma ~ inv_gamma(3, 1);
  tau2_theta ~ inv_gamma(3, 1);
  null_a ~ exponential(1);
  null_c ~ exponential(1);

  mu_gamma ~ normal(mu_gamma_0, sqrt(tau2_gamma));
  mu_theta ~ normal(mu_theta_0, sqrt(tau2_theta));
  sigma2_gamma ~ inv_gamma(3, 1);
  sigma2_theta ~ inv_gamma(3, 1);
  prob_null ~ beta(null_a, null_c);

  gamma ~ normal(mu_gamma[body], sqrt(sigma2_gamma[body]));
  theta ~ normal(mu_theta[body], sqrt(sigma2_theta[body]));
  for (j in 1:J) {
    y_control[j] ~ count(gamma[j], size_control[j], use_time);
    target += log_sum_exp(lp_none[j], lp_some[j]);
  }
}
generated quantities {
  vector[J] effect = to_vector(bernoulli_logit_rng(lp_some - lp_none)) .* theta;
}
