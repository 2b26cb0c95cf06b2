/**
 * Rates of adverse events by trial arm: one row a patient. trial_rates.stan has the same
 * posterior, and samples it faster. It also has course types and the two series families.
 *
 * Patient i has events at intensity u_i x rate[arm] x baseline(t) x the covariates' factor.
 * The frailty u_i is gamma with mean 1, or exactly 1 in the Poisson model. So the total is
 * negative binomial or Poisson, and is shared among the pieces of time as a multinomial.
 * A constant rate has one piece.
 */
data {
  int<lower=1> N;                         // patients
  int<lower=1> A;                         // arms
  int<lower=1> P;                         // pieces of time
  int<lower=0> Q;                         // covariates
  array[N] int<lower=1, upper=A> arm;
  matrix<lower=0>[N, P] exposure;         // the average patient's adds up to 1
  array[N, P] int<lower=0> events;
  matrix[N, Q] covariates;
  int<lower=0> D;                         // dispersions: 0 for Poisson, 1, or one an arm
  vector<lower=0>[A] power;               // of each arm's likelihood; 1 is plain

  // An arm's prior density is rate^(shape - 1) exp(-prior_rate rate) / (1 + rate)^damping,
  // unless it is pooled: then it is a gamma whose two parameters the pooled arms share.
  vector<lower=0>[A] prior_shape;
  vector<lower=0>[A] prior_rate;
  vector<lower=0>[A] prior_damping;
  array[A] int<lower=0, upper=1> pooled;
  vector<lower=0>[2] hyper_shape;
  vector<lower=0>[2] hyper_rate;
}
transformed data {
  vector[P] mix_of_pieces = exposure' * ones_vector(N) / sum(exposure);
  vector[N] mix_of_patients = exposure * ones_vector(P) / sum(exposure);
}
parameters {
  vector<lower=0>[A] rate;                // at the trial's own mix of times and patients
  vector<lower=0>[D] frailty_sd;
  simplex[P] share;                       // of all events, in each piece
  vector[Q] coefficient;
  vector<lower=0>[2 * max(pooled)] hyper;
}
model {
  for (a in 1:A) {
    if (pooled[a]) {
      rate[a] ~ gamma(hyper[1], hyper[2]);
    } else {
      target += (prior_shape[a] - 1) * log(rate[a]) - prior_rate[a] * rate[a]
                - prior_damping[a] * log1p(rate[a]);
    }
  }
  hyper ~ gamma(head(hyper_shape, rows(hyper)), head(hyper_rate, rows(hyper)));
  frailty_sd ~ exponential(1);
  share ~ dirichlet(rep_vector(1.0 / P, P));
  coefficient ~ normal(0, 2.5);

  vector[P] baseline = share ./ mix_of_pieces;
  vector[N] factor = exp(covariates * coefficient);
  factor /= dot_product(mix_of_patients, factor);
  for (i in 1:N) {
    vector[P] expected = rate[arm[i]] * factor[i] * exposure[i]' .* baseline;
    int total = sum(events[i]);
    real log_lik = D ? neg_binomial_2_lupmf(total | sum(expected), inv_square(frailty_sd[min(arm[i], D)]))
                     : poisson_lupmf(total | sum(expected));
    for (p in 1:P) {
      if (events[i, p]) {
        log_lik += events[i, p] * log(expected[p] / sum(expected));
      }
    }
    target += power[arm[i]] * log_lik;
  }
}
