/**
 * Berry and Berry's prior on the terms' log hazard ratios, with Cox's partial likelihood:
 * one row for each subject's first event of each term. trial_term_hazards.stan has the same
 * posterior, and samples it faster.
 */
data {
  int<lower=1> J;                         // terms
  int<lower=1> B;                         // body systems
  array[J] int<lower=1, upper=B> body;
  int<lower=0> N;                         // first events
  array[N] int<lower=1, upper=J> term;
  array[N] int<lower=0, upper=1> in_treated;
  vector<lower=0>[N] treated_at_risk;     // on that day; fractions are Efron's allowance for ties
  vector<lower=0>[N] control_at_risk;
}
parameters {
  real mu_theta_0;
  real<lower=0> tau2_theta;
  real<lower=1> null_a;
  real<lower=1> null_c;
  vector[B] mu_theta;
  vector<lower=0>[B] sigma2_theta;
  vector<lower=0, upper=1>[B] prob_null;
  vector[J] theta;                        // the effect, if there is one
}
transformed parameters {
  // Stan has no discrete parameters, so each term is weighed with and without an effect.
  vector[J] lp_none = log(prob_null[body]);
  vector[J] lp_some = log1m(prob_null[body]);
  for (n in 1:N) {
    real log_odds = log(treated_at_risk[n] / control_at_risk[n]);
    lp_none[term[n]] += bernoulli_logit_lpmf(in_treated[n] | log_odds);
    lp_some[term[n]] += bernoulli_logit_lpmf(in_treated[n] | log_odds + theta[term[n]]);
  }
}
model {
  mu_theta_0 ~ normal(0, sqrt(10));
  tau2_theta ~ inv_gamma(3, 1);
  null_a ~ exponential(1);
  null_c ~ exponential(1);

  mu_theta ~ normal(mu_theta_0, sqrt(tau2_theta));
  sigma2_theta ~ inv_gamma(3, 1);
  prob_null ~ beta(null_a, null_c);

  theta ~ normal(mu_theta[body], sqrt(sigma2_theta[body]));
  for (j in 1:J) {
    target += log_sum_exp(lp_none[j], lp_some[j]);
  }
}
generated quantities {
  vector[J] effect = to_vector(bernoulli_logit_rng(lp_some - lp_none)) .* theta;
}
