// The posterior of ../efficacy_subgroups.stan, with no tuning. Pairs are (vaccine, control).
functions {
  #include functions/efficacy_prior.stan
}
data {
  int<lower=2> J;
  array[J, 2] int<lower=0> cases;
  array[J] vector<lower=0>[2] exposure;
  // 1: two binomials among subjects. 0: condition on each row's total cases.
  int<lower=0, upper=1> binomial_risks;
  int<lower=1> K;
  vector<lower=0>[K] prior_a;
  vector<lower=0>[K] prior_b;
  simplex[K] prior_weights;
  real<lower=0> tau_scale;
}
parameters {
  real<lower=0, upper=1> theta;
  real<lower=0> tau;
  vector<offset=logit(theta), multiplier=tau>[J] log_rr;
  vector<lower=0, upper=1>[binomial_risks ? J : 0] higher_risk;
}
model {
  theta ~ beta_mixture(prior_a, prior_b, prior_weights);
  tau ~ normal(0, tau_scale);
  log_rr ~ normal(logit(theta), tau);
  for (j in 1 : J) {
    vector[2] relative = [exp(log_rr[j]), 1]' / fmax(exp(log_rr[j]), 1);
    vector[2] weight = exposure[j] .* relative;
    if (binomial_risks) {
      cases[j] ~ binomial(to_int(to_array_1d(exposure[j])), higher_risk[j] * relative);
      // The Jacobian that makes the pooled risk flat.
      target += log(sum(weight));
    } else {
      cases[j, 1] ~ binomial(sum(cases[j]), weight[1] / sum(weight));
    }
  }
}
generated quantities {
  real typical_ve = -expm1(logit(theta));
  vector[J] ve = -expm1(log_rr);
}
