// The model of Turfah, Wen and Zhao as they write it, with only the component labels summed out.
// It is the slow reference that dpm.stan is tested against.
data {
  int<lower=1> J;                      // events
  int<lower=1> S;                      // cells
  int<lower=1> P;                      // covariates, with the intercept
  matrix[S, P] X;
  vector<lower=0, upper=1>[S] is_target;
  array[S] int<lower=0> reports;
  array[J, S] int<lower=0> y;          // reports with each event
  real<lower=0> nuisance_sd;
#include functions/mixture_prior_data.stan
}
parameters {
  array[J] vector[P] alpha;
  vector[J] log_ror;
  vector<lower=0, upper=1>[K - 1] stick;
  real base;
  vector[K] deviation;
  real<lower=0, upper=spread_max> spread;
  real<lower=0> rate;
  vector<lower=0>[K] unit_precision;  // precision times rate
}
transformed parameters {
  vector[K] weight = append_row(stick, 1) .* exp(cumulative_sum(append_row(0, log1m(stick))));
  vector[K] component_mean = base + spread * deviation;
  vector[K] component_variance = rate ./ unit_precision;
}
model {
  vector[K] log_height = log(weight) - 0.5 * log(component_variance);
  stick ~ beta(stick_a, stick_b);
  base ~ normal(0, base_sd);
  deviation ~ std_normal();
  spread ~ uniform(0, spread_max);
  rate ~ gamma(rate_shape, rate_rate);
  unit_precision ~ gamma(precision_shape, 1);
  for (j in 1:J) {
    alpha[j] ~ normal(0, nuisance_sd);
    target += log_sum_exp(log_height - 0.5 * square(log_ror[j] - component_mean) ./ component_variance);
    y[j] ~ binomial_logit(reports, X * alpha[j] + log_ror[j] * is_target);
  }
}
