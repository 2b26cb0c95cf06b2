// Part of trial_terms.stan: place each term in both branches, and weigh the branches.
// These are statements, not a function, because stanc's optimiser loses its fast vectors
// across a call. They yield theta, the effect if there is one; log_odds_effect, the log
// odds that there is, given u and v; and the parts of the density if there is none.
vector[J] own_mu_gamma = mu_gamma[body];
vector[J] own_prec_gamma = prec_gamma[body];
vector[J] own_mu_theta = mu_theta[body];
vector[J] own_prec_theta = prec_theta[body];

vector[J] sd_gamma = inv_sqrt(own_prec_gamma + weight);
vector[J] var_gamma = square(sd_gamma);
vector[J] centre = var_gamma .* fma(own_prec_gamma, own_mu_gamma, slope);
vector[J] gamma_null = fma(sd_gamma, u, centre);
vector[J] departure = gamma_null - own_mu_gamma;

// Each unit of theta takes this much from gamma, to keep the pooled count in place.
vector[J] trade = weight_treated .* var_gamma;
vector[J] sd_theta = inv_sqrt(own_prec_theta + fma(-weight_treated, trade, weight_treated));
vector[J] pull = fma(own_prec_theta, own_mu_theta, fma(-weight_treated, centre, slope_treated));
vector[J] theta = sd_theta .* fma(sd_theta, pull, v);
vector[J] taken = trade .* theta;
vector[J] gamma_slab = gamma_null - taken;

// Poisson and binomial log-likelihoods are both y * eta - size * cumulant(eta).
// log is vectorised, unlike log1p, and its absolute error is as small; stanc would turn a
// literal 1 back into log1p.
vector[J] cumulant_null = exp(gamma_null);
vector[J] cumulant_control = exp(gamma_slab);
vector[J] cumulant_treated = exp(gamma_slab + theta);
if (!use_time) {
  cumulant_null = log(ones + cumulant_null);
  cumulant_control = log(ones + cumulant_control);
  cumulant_treated = log(ones + cumulant_treated);
}

// What an effect adds to the log density of the counts, of gamma, and of v.
vector[J] for_counts = fma(y_treated, theta, fma(-y_both, taken, fma(size_both, cumulant_null,
                           fma(-size_control, cumulant_control, -size_treated .* cumulant_treated))));
vector[J] for_gamma = own_prec_gamma .* taken .* fma(-0.5, taken, departure);
vector[J] for_v = fma(0.5, square(v) - own_prec_theta .* square(theta - own_mu_theta), log(sd_theta));
vector[J] log_odds_effect = (0.5 * log(prec_theta) - logit_null)[body] + for_counts + for_gamma + for_v;
