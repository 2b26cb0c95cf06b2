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
  real log_allocation = log(subjects[1] / subjects[2]);
  vector[2] ratio_guess = rough_log_rr(cases, subjects, 1);
  matrix[K, 2] rough = rough_posteriors(prior_a, prior_b, ratio_guess[1], inv_square(ratio_guess[2]));
  vector[2] higher_guess = rough_logit_higher(cases, subjects);
}
parameters {
  real log_rr_raw;
  real<offset=higher_guess[1], multiplier=higher_guess[2]> logit_higher;
}
transformed parameters {
  // The log risk ratio and the log density, were each component the true one.
  vector[K] log_rr_if = rough[ : , 1] + rough[ : , 2] * log_rr_raw;
  vector[K] log_joint = log(prior_weights) + log(rough[ : , 2]);
  for (k in 1 : K) {
    real x = log_rr_if[k];
    log_joint[k] += beta_on_theta(prior_a[k], prior_b[k], x)
                    + two_binomials([cases'], [(subjects - cases)'], [log_allocation]', [x]', [logit_higher]');
    if (paper) {
      // In theta and the pooled risk, two flat risks have the density
      // (vaccine risk + control risk)^2 / pooled risk.
      real log_control = log_inv_logit(logit_higher) - fmax(x, 0);
      log_joint[k] += log_control + 2 * log1p_exp(x) - log1p_exp(x + log_allocation);
    }
  }
}
model {
  target += log_sum_exp(log_joint);
}
generated quantities {
  int component = categorical_rng(softmax(log_joint));
  real log_rr = log_rr_if[component];
  real ve = -expm1(log_rr);
}
