// Part of trial_terms.stan: place each term in both branches, and weigh the branches.
// These are statements, not a function, because stanc's optimiser loses its fast vectors
// across a call. They yield
//   theta            the effect, if there is one;
//   without          the log density of (counts, gamma) if there is none;
//   log_odds_effect  the log odds of an effect, given u and v.
// Both branches leave out what they share: sd_gamma * sqrt(prec_gamma), and v's standard normal.
vector[J] own_mu_gamma = mu_gamma[body];
vector[J] own_prec_gamma = prec_gamma[body];
vector[J] own_mu_theta = mu_theta[body];
vector[J] own_prec_theta = prec_theta[body];

vector[J] sd_gamma = inv_sqrt(own_prec_gamma + weight);
vector[J] var_gamma = square(sd_gamma);
vector[J] centre = var_gamma .* fma(own_prec_gamma, own_mu_gamma, slope);
vector[J] gamma_null = fma(sd_gamma, u, centre);

// Each unit of theta takes this much from gamma, to keep the pooled count in place.
vector[J] trade = weight_treated .* var_gamma;
vector[J] sd_theta = inv_sqrt(own_prec_theta + weight_treated .* (1 - trade));
vector[J] pull = fma(own_prec_theta, own_mu_theta, slope_treated - weight_treated .* centre);
vector[J] theta = sd_theta .* fma(sd_theta, pull, v);
vector[J] gamma_slab = gamma_null - trade .* theta;
vector[J] treated_slab = gamma_slab + theta;

// Poisson and binomial log-likelihoods are both y * eta, less a normaliser.
vector[J] normaliser_null;
vector[J] normaliser_slab;
if (use_time) {
  normaliser_null = size_both .* exp(gamma_null);
  normaliser_slab = size_control .* exp(gamma_slab) + size_treated .* exp(treated_slab);
} else {
  normaliser_null = size_both .* log1p_exp(gamma_null);
  normaliser_slab = size_control .* log1p_exp(gamma_slab) + size_treated .* log1p_exp(treated_slab);
}
vector[J] without = y_both .* gamma_null - normaliser_null
                    - 0.5 * own_prec_gamma .* square(gamma_null - own_mu_gamma);
vector[J] with_effect = y_control .* gamma_slab + y_treated .* treated_slab - normaliser_slab
                        + 0.5 * (square(v) - own_prec_gamma .* square(gamma_slab - own_mu_gamma)
                                 - own_prec_theta .* square(theta - own_mu_theta));
vector[J] log_odds_effect = (0.5 * log(prec_theta) - logit_null)[body] + log(sd_theta)
                            + with_effect - without;
