/**
 * Berry and Berry's three-level model for the terms of one arm against a control.
 * reference/trial_terms.stan is the same model, written plainly.
 *
 * Term j of body system b has control log odds (or log rate) gamma, and treated
 * log odds gamma + theta. theta is 0 with probability prob_null[b], and otherwise
 * comes from the body system's normal slab. The indicator is summed out.
 *
 * gamma and theta are not sampled directly: a common term would need steps far
 * smaller than a rare one, and different steps with and without an effect. Each
 * term has two standard coordinates instead. Either branch maps them onto a normal
 * approximation of its own conditional posterior, and pays the Jacobian. The body
 * systems' parameters are placed in the same way. These are changes of variables,
 * so a poor approximation costs time, never accuracy.
 */
// stanc: --O1
functions {
#include functions/normal_updates.stan

  /**
   * Expand the log-likelihood of counts about eta, as slope * x - weight * x^2 / 2.
   *
   * @param eta Log odds, or log rate
   * @param y Subjects with the event
   * @param size Subjects, or time at risk
   * @param use_time 1 for Poisson counts in time at risk, 0 for binomial
   * @return {weight, slope}
   */
  array[] vector expand(vector eta, vector y, vector size, int use_time) {
    vector[rows(y)] expected = size .* (use_time ? exp(eta) : inv_logit(eta));
    vector[rows(y)] weight = use_time ? expected : expected .* inv_logit(-eta);
    return {weight, weight .* eta + y - expected};
  }
}
data {
  int<lower=1> J;                         // terms
  int<lower=1> B;                         // body systems
  array[J] int<lower=1, upper=B> body;
  int<lower=0, upper=1> use_time;         // sizes are times at risk, not subjects
  vector<lower=0>[J] y_control;           // subjects with the event
  vector<lower=0>[J] y_treated;
  vector<lower=0>[J] size_control;
  vector<lower=0>[J] size_treated;
}
transformed data {
  vector[J] y_both = y_control + y_treated;
  vector[J] size_both = size_control + size_treated;
  vector[J] ones = ones_vector(J);
  vector[B] terms = group_sums(ones, body, B);

  // A quarter of an event is added to each arm, so that a term with none has a mode.
  vector[J] padded_control = size_control + 0.5 * !use_time;
  vector[J] padded_treated = size_treated + 0.5 * !use_time;
  vector[J] share = (y_both + 0.5) ./ (padded_control + padded_treated);
  vector[J] eta_control = use_time ? log(share) : logit(share);
  vector[J] eta_treated = eta_control;
  array[2] vector[J] control;
  array[2] vector[J] treated;
  // Newton steps, of at most 1, to where a typical slab, N(0, 1/2), leaves each arm.
  for (iteration in 1:20) {
    control = expand(eta_control, y_control + 0.25, padded_control, use_time);
    treated = expand(eta_treated, y_treated + 0.25, padded_treated, use_time);
    vector[J] det = (control[1] + 2) .* (treated[1] + 2) - 4;
    vector[J] to_control = ((treated[1] + 2) .* control[2] + 2 * treated[2]) ./ det;
    vector[J] to_treated = ((control[1] + 2) .* treated[2] + 2 * control[2]) ./ det;
    eta_control += fmax(-1, fmin(1, to_control - eta_control));
    eta_treated += fmax(-1, fmin(1, to_treated - eta_treated));
  }
  control = expand(eta_control, y_control, size_control, use_time);
  treated = expand(eta_treated, y_treated, size_treated, use_time);
  vector[J] weight_treated = treated[1];
  vector[J] slope_treated = treated[2];
  vector[J] weight = control[1] + weight_treated;
  vector[J] slope = control[2] + slope_treated;

  // Roughly what its terms say of each body system's parameters. Only speed depends on it.
  vector[J] on_gamma = inv(0.7 + inv(weight));
  vector[J] on_theta = 0.4 * inv(0.4 + inv(control[1]) + inv(treated[1]));
  vector[B] weight_gamma = group_sums(on_gamma, body, B);
  vector[B] slope_gamma = group_sums(on_gamma .* slope ./ weight, body, B);
  vector[B] weight_theta = group_sums(on_theta, body, B);
  vector[B] slope_theta = group_sums(on_theta .* (eta_treated - eta_control), body, B);
  vector[B] weight_null = 0.1 * weight_theta;
  vector[B] slope_null = zeros_vector(B);
  real typical_gamma = sum(slope_gamma) / sum(weight_gamma);
}
parameters {
  real<offset=typical_gamma> mu_gamma_0;
  real mu_theta_0;
  real<lower=0> tau2_gamma;
  real<lower=0> tau2_theta;
  real<lower=1> null_a;
  real<lower=1> null_c;
  vector<offset=updated_mean(mu_gamma_0, tau2_gamma, weight_gamma, slope_gamma),
         multiplier=updated_sd(tau2_gamma, weight_gamma)>[B] mu_gamma;
  vector<offset=updated_mean(mu_theta_0, tau2_theta, weight_theta, slope_theta),
         multiplier=updated_sd(tau2_theta, weight_theta)>[B] mu_theta;
  vector<offset=updated_mean(digamma(null_a) - digamma(null_c),
                             inv(null_a - 0.4) + inv(null_c - 0.4), weight_null, slope_null),
         multiplier=updated_sd(inv(null_a - 0.4) + inv(null_c - 0.4), weight_null)>[B] logit_null;
  vector<lower=0>[B] prec_gamma;          // 1 / variance, so IG(3, 1) becomes Gamma(3, 1)
  vector<lower=0>[B] prec_theta;
  vector[J] u;                            // standard coordinate of gamma, given theta
  vector[J] v;                            // of theta; standard normal if there is no effect
}
model {
  mu_gamma_0 ~ normal(0, sqrt(10));
  mu_theta_0 ~ normal(0, sqrt(10));
  tau2_gamma ~ inv_gamma(3, 1);
  tau2_theta ~ inv_gamma(3, 1);
  null_a ~ exponential(1);                // memoryless, so null_a - 1 is Exponential(1)
  null_c ~ exponential(1);
  mu_gamma ~ normal(mu_gamma_0, sqrt(tau2_gamma));
  mu_theta ~ normal(mu_theta_0, sqrt(tau2_theta));
  prec_gamma ~ gamma(3, 1);
  prec_theta ~ gamma(3, 1);
  u ~ std_normal();                       // a reference measure, divided out below
  v ~ std_normal();

  // prob_null ~ beta(null_a, null_c), on the logit scale.
  vector[B] log_null = log_inv_logit(logit_null);
  target += (null_a + null_c) * sum(log_null) - null_c * sum(logit_null)
            - B * lbeta(null_a, null_c);

#include fragments/trial_terms_branches.stan
  // No effect in any term: the counts, then gamma with its Jacobian, then the indicators.
  target += dot_product(y_both, gamma_null) - dot_product(size_both, cumulant_null);
  target += 0.5 * (dot_product(terms, log(prec_gamma)) - dot_product(own_prec_gamma, square(departure)))
            + sum(log(sd_gamma)) + 0.5 * dot_self(u);
  target += dot_product(terms, log_null) + sum(log1p_exp(log_odds_effect));
}
generated quantities {
  vector[J] effect;                       // log odds ratio or log rate ratio; exactly 0 if none
  {
#include fragments/trial_terms_branches.stan
    effect = to_vector(bernoulli_logit_rng(log_odds_effect)) .* theta;
  }
}
