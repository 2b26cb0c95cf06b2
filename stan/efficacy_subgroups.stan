// Vaccine efficacy in J subgroups or strains, partially pooled:
// log_rr[j] ~ normal(mu, tau). Pairs are (vaccine, control).
functions {
  #include functions/efficacy.stan
}
data {
  int<lower=2> J;
  array[J] vector<lower=0>[2] cases;
  array[J] vector<lower=0>[2] exposure;
  // 1: two binomials among subjects. 0: condition on each row's total cases.
  int<lower=0, upper=1> binomial_risks;
  // The prior on inv_logit(mu) is a mixture of K betas.
  int<lower=1> K;
  vector<lower=0>[K] prior_a;
  vector<lower=0>[K] prior_b;
  simplex[K] prior_weights;
  // tau is half-normal with this scale.
  real<lower=0> tau_scale;
}
transformed data {
  int R = binomial_risks ? J : 0;
  // Rough estimates of each log_rr and their variances. Element J + 1 is the
  // widest component of the prior, which tau does not spread.
  vector[J + 1] guess;
  vector[J + 1] noise;
  vector[J + 1] spread = append_row(rep_vector(square(tau_scale), J), 0);
  matrix[2, R] higher_guess;
  for (j in 1 : J) {
    vector[2] rough = rough_log_rr(cases[j], exposure[j], binomial_risks);
    guess[j] = rough[1];
    noise[j] = square(rough[2]);
  }
  for (j in 1 : R) {
    higher_guess[ : , j] = rough_logit_higher(cases[j], exposure[j]);
  }
  int widest = sort_indices_desc(trigamma(prior_a) + trigamma(prior_b))[1];
  guess[J + 1] = digamma(prior_a[widest]) - digamma(prior_b[widest]);
  noise[J + 1] = trigamma(prior_a[widest]) + trigamma(prior_b[widest]);
}
parameters {
  real<lower=0> t;
  // Each is standardised by its normal approximation given those above it.
  // That leaves no funnel, whether a row has no cases or thousands.
  real<offset=sum(guess ./ (noise + square(t) * spread)) / sum(inv(noise + square(t) * spread)),
       multiplier=inv_sqrt(sum(inv(noise + square(t) * spread)))> mu;
  vector<offset=t * tau_scale * (guess[1 : J] - mu) ./ (noise[1 : J] + square(t * tau_scale)),
         multiplier=sqrt(noise[1 : J] ./ (noise[1 : J] + square(t * tau_scale)))>[J] z;
  row_vector<offset=higher_guess[1], multiplier=higher_guess[2]>[R] logit_higher;
}
transformed parameters {
  real tau = tau_scale * t;
  vector[J] log_rr = mu + tau * z;
}
model {
  // Jacobians from theta and from the higher risks to their log odds.
  mu ~ logistic(0, 1);
  logit_higher ~ logistic(0, 1);

  target += theta_prior(prior_a, prior_b, prior_weights, mu);
  t ~ std_normal();
  z ~ std_normal();
  for (j in 1 : J) {
    if (binomial_risks) {
      target += flat_pooled_risk(exposure[j], log_rr[j]);
      target += two_binomials(cases[j], exposure[j], log_rr[j], logit_higher[j]);
    } else {
      real log_odds = log_rr[j] + log(exposure[j, 1] / exposure[j, 2]);
      target += cases[j, 1] * log_inv_logit(log_odds) + cases[j, 2] * log1m_inv_logit(log_odds);
    }
  }
}
