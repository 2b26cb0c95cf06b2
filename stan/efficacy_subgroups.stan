// Vaccine efficacy in J subgroups or strains, partially pooled:
// log_rr[j] ~ normal(mu, tau). Pairs are (vaccine, control).
// stanc: --O1
functions {
  #include functions/efficacy.stan

  /**
   * Standardise each subgroup's effect by its normal approximation given mu and
   * tau. That leaves no funnel, whether a row has no cases or thousands.
   *
   * @param mu The typical log risk ratio
   * @param tau The spread around it
   * @param guess Each row's rough log risk ratio
   * @param noise Its variance
   * @param z_raw Parameters that are close to standard normal in the posterior
   * @return (log_rr - mu) / tau
   */
  vector effects(real mu, real tau, vector guess, vector noise, vector z_raw) {
    vector[rows(guess)] weight = inv(noise + square(tau));
    return tau * (weight .* (guess - mu)) + sqrt(noise .* weight) .* z_raw;
  }
}
data {
  int<lower=2> J;
  matrix<lower=0>[J, 2] cases;
  matrix<lower=0>[J, 2] exposure;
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
  matrix[J, 2] well = exposure - cases;
  vector[J] log_allocation = log(col(exposure, 1) ./ col(exposure, 2));
  // Rough estimates of each log_rr and their variances, and of each logit_higher.
  vector[J] guess;
  vector[J] noise;
  vector[R] higher_guess;
  vector[R] higher_scale;
  for (j in 1 : J) {
    vector[2] rough = rough_log_rr(cases[j]', exposure[j]', binomial_risks);
    guess[j] = rough[1];
    noise[j] = square(rough[2]);
  }
  for (j in 1 : R) {
    vector[2] rough = rough_logit_higher(cases[j]', exposure[j]');
    higher_guess[j] = rough[1];
    higher_scale[j] = rough[2];
  }
}
parameters {
  real<lower=0> tau_raw;
  real mu_raw;
  vector[J] z_raw;
  vector[R] higher_raw;
}
transformed parameters {
  real tau = tau_scale * tau_raw;
  // mu and the log density, were each component of mu's prior the true one.
  vector[K] mu_if;
  vector[K] log_joint;
  {
    vector[J] weight = inv(noise + square(tau));
    matrix[K, 2] rough = rough_posteriors(prior_a, prior_b, dot_product(weight, guess) / sum(weight), sum(weight));
    mu_if = rough[ : , 1] + rough[ : , 2] * mu_raw;
    // The last two terms are the Jacobians of mu_raw and z_raw.
    log_joint = log(prior_weights) + log(rough[ : , 2]) + 0.5 * sum(log(weight));
  }
  for (k in 1 : K) {
    vector[J] z = effects(mu_if[k], tau, guess, noise, z_raw);
    vector[J] x = mu_if[k] + tau * z;
    log_joint[k] += beta_on_theta(prior_a[k], prior_b[k], mu_if[k]) + std_normal_lpdf(z);
    if (binomial_risks) {
      log_joint[k] += two_binomials(cases, well, log_allocation, x, higher_guess + higher_scale .* higher_raw);
    } else {
      log_joint[k] += case_split(cases, log_allocation, x);
    }
  }
}
model {
  tau_raw ~ std_normal();
  target += log_sum_exp(log_joint);
}
generated quantities {
  int component = categorical_rng(softmax(log_joint));
  real mu = mu_if[component];
  vector[J] log_rr = mu + tau * effects(mu, tau, guess, noise, z_raw);
}
