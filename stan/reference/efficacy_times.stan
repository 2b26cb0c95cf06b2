// The primary analysis of ../efficacy_times.stan with a row for each subject: Cox's stratified
// partial likelihood, with Efron's rule for cases on one day.
functions {
  #include functions/efficacy_prior.stan
}
data {
  // Sorted by stratum, and within it from the longest follow-up to the shortest.
  int<lower=1> N;
  array[N] int stratum;
  vector<lower=0>[N] days;
  array[N] int<lower=0, upper=1> is_case;
  vector<lower=0, upper=1>[N] vaccinated;
  int<lower=0> C;
  matrix[N, C] covariates;
  real<lower=0> effect_scale;
  int<lower=1> K;
  vector<lower=0>[K] prior_a;
  vector<lower=0>[K] prior_b;
  simplex[K] prior_weights;
}
parameters {
  real<lower=0, upper=1> theta;
  vector[C] effect;
}
model {
  theta ~ beta_mixture(prior_a, prior_b, prior_weights);
  effect ~ normal(0, effect_scale);

  vector[N] log_hazard = logit(theta) * vaccinated + covariates * effect;
  vector[N] hazard = exp(log_hazard);
  real at_risk = 0;
  real of_cases = 0;
  int cases_today = 0;
  for (i in 1 : N) {
    at_risk += hazard[i];
    if (is_case[i]) {
      target += log_hazard[i];
      of_cases += hazard[i];
      cases_today += 1;
    }
    int stratum_ends = i == N || stratum[i + 1] != stratum[i];
    if (cases_today > 0 && (stratum_ends || days[i + 1] != days[i])) {
      for (earlier in 0 : cases_today - 1) {
        target += -log(at_risk - of_cases * earlier / cases_today);
      }
      of_cases = 0;
      cases_today = 0;
    }
    if (stratum_ends) {
      at_risk = 0;
    }
  }
}
generated quantities {
  real ve = -expm1(logit(theta));
}
