// Part of trial_term_hazards.stan: theta, each term's effect if it has one, and the log odds
// that it has, given v. These are statements because a function could return only one of them fast.
vector[J] own_mu = mu_theta[body];
vector[J] own_prec = prec_theta[body];
vector[J] sd_theta = inv_sqrt(own_prec + weight);
vector[J] theta = sd_theta .* fma(sd_theta, fma(own_prec, own_mu, slope), v);

// The prior odds, the likelihood ratio, and the slab's density of v over the standard normal's.
vector[J] log_odds_effect = (0.5 * log(prec_theta) - logit_null)[body]
    + partial_log_likelihood(theta, treated, first, comparison, share, events)
    + fma(0.5, square(v) - own_prec .* square(theta - own_mu), log(sd_theta));
