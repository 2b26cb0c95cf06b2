/**
 * Berry and Berry's prior on the terms' effects, with one arm compared against a control
 * within risk sets. reference/trial_term_hazards.stan is the same model, written plainly.
 *
 * Term j of body system b has log hazard ratio theta: 0 with probability prob_null[b], and
 * otherwise from the body system's normal slab. The partial likelihood needs no baseline.
 *
 * The indicator is summed out. Each term has a standard coordinate v, which the slab maps
 * onto a normal approximation of theta's posterior, so that rare and common terms mix alike.
 */
// stanc: --O1
functions {
#include functions/normal_updates.stan
#include functions/risk_sets.stan
}
data {
  int<lower=1> J;                         // terms
  int<lower=1> B;                         // body systems
  array[J] int<lower=1, upper=B> body;
  vector<lower=0>[J] treated;             // first events in the treated arm
  int<lower=1> R;                         // rows of first events; see risk_sets.stan
  array[J + 1] int<lower=1> first;
  array[R] int<lower=1, upper=J> comparison;
  vector<lower=0, upper=1>[R] share;
  vector<lower=0>[R] events;
}
transformed data {
  vector[B] terms = group_sums(ones_vector(J), body, B);
  array[2] vector[J] expansion = expand_partial_likelihood(0.5, treated, comparison, share, events);
  vector[J] weight = expansion[1];
  vector[J] slope = expansion[2];

  // Roughly what its terms say of each body system's parameters. Only speed depends on it.
  vector[B] weight_theta = group_sums(0.4 * weight ./ (1 + 0.4 * weight), body, B);
  vector[B] slope_theta = group_sums(0.4 * slope ./ (1 + 0.4 * weight), body, B);
  vector[B] weight_null = 0.1 * weight_theta;
  vector[B] slope_null = zeros_vector(B);
}
parameters {
  real mu_theta_0;
  real<lower=0> tau2_theta;
  real<lower=1> null_a;
  real<lower=1> null_c;
  vector<offset=updated_mean(mu_theta_0, tau2_theta, weight_theta, slope_theta),
         multiplier=updated_sd(tau2_theta, weight_theta)>[B] mu_theta;
  vector<offset=updated_mean(digamma(null_a) - digamma(null_c),
                             inv(null_a - 0.4) + inv(null_c - 0.4), weight_null, slope_null),
         multiplier=updated_sd(inv(null_a - 0.4) + inv(null_c - 0.4), weight_null)>[B] logit_null;
  vector<lower=0>[B] prec_theta;          // 1 / variance, so IG(3, 1) becomes Gamma(3, 1)
  vector[J] v;                            // standard normal if there is no effect
}
model {
  mu_theta_0 ~ normal(0, sqrt(10));
  tau2_theta ~ inv_gamma(3, 1);
  null_a ~ exponential(1);                // memoryless, so null_a - 1 is Exponential(1)
  null_c ~ exponential(1);
  mu_theta ~ normal(mu_theta_0, sqrt(tau2_theta));
  prec_theta ~ gamma(3, 1);
  v ~ std_normal();

  // prob_null ~ beta(null_a, null_c), on the logit scale.
  vector[B] log_null = log_inv_logit(logit_null);
  target += (null_a + null_c) * sum(log_null) - null_c * sum(logit_null)
            - B * lbeta(null_a, null_c);

#include fragments/trial_term_hazards_slab.stan
  target += dot_product(terms, log_null) + sum(log1p_exp(log_odds_effect));
}
generated quantities {
  vector[J] effect;                       // log hazard ratio; exactly 0 if none
  {
#include fragments/trial_term_hazards_slab.stan
    effect = to_vector(bernoulli_logit_rng(log_odds_effect)) .* theta;
  }
}
