// Vaccine efficacy from the cases among two arms' subjects.
// After DeWitt (2022), "Pfizer BNT162b2 for Under 5s". Pairs are (vaccine, control).
functions {
  #include functions/efficacy.stan
}
data {
  vector<lower=1>[2] subjects;
  vector<lower=0, upper=subjects>[2] cases;
  // The prior on theta = (1 - VE) / (2 - VE) is a mixture of K betas.
  int<lower=1> K;
  vector<lower=0>[K] prior_a;
  vector<lower=0>[K] prior_b;
  simplex[K] prior_weights;
  // 0: a flat prior on the pooled risk. 1: the paper's two flat risks.
  int<lower=0, upper=1> paper;
}
transformed data {
  vector[2] ratio_guess = rough_log_rr(cases, subjects, 1);
  vector[2] higher_guess = rough_logit_higher(cases, subjects);
}
parameters {
  real<offset=ratio_guess[1], multiplier=ratio_guess[2]> log_rr;
  real<offset=higher_guess[1], multiplier=higher_guess[2]> logit_higher;
}
model {
  // Jacobians from theta and from the higher risk to their log odds.
  log_rr ~ logistic(0, 1);
  logit_higher ~ logistic(0, 1);

  target += theta_prior(prior_a, prior_b, prior_weights, log_rr);
  if (paper) {
    // Two flat risks, as a density for theta and the higher risk.
    target += log_inv_logit(logit_higher) + 2 * log_sum_exp(relative_log_risks(log_rr));
  } else {
    target += flat_pooled_risk(subjects, log_rr);
  }
  target += two_binomials(cases, subjects, log_rr, logit_higher);
}
generated quantities {
  real ve = -expm1(log_rr);
}
