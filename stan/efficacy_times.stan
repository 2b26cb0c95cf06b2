// Vaccine efficacy, 1 - the hazard ratio, from the times of cases: Cox's partial likelihood.
//
//   hazard = baseline[stratum](t) * exp(covariates * effect + vaccinated * log_hr[comparison])
//   log_hr = level[group] + basis * shape
//
// The primary analysis is one comparison. Subgroups and kinds of case are a comparison and a
// group each. Waning has a comparison for each piece of time, all in one group.
// reference/efficacy_times.stan is the primary analysis with a row for each subject.
functions {
  #include functions/efficacy.stan
  #include functions/normal_updates.stan
  #include functions/risk_sets.stan
}
data {
  // The prior on each group's theta = (1 - VE) / (2 - VE) is a mixture of K betas.
  int<lower=1> K;
  vector<lower=0>[K] prior_a;
  vector<lower=0>[K] prior_b;
  simplex[K] prior_weights;

  int<lower=1> G;
  int<lower=G> J;
  array[J] int<lower=1, upper=G> group;
  vector<lower=0>[J] vaccine_cases;

  // Risk sets, sorted by comparison. Each is the person-time behind some cases of one stratum.
  int<lower=1> R;
  array[R] int<lower=1, upper=J> comparison;
  array[J + 1] int<lower=1, upper=R + 1> first_set;
  vector<lower=1>[R] cases;

  // The P distinct rows of the covariates, and each covariate's sum over the cases.
  int<lower=1> P;
  int<lower=0> C;
  matrix[P, C] covariates;
  vector[C] case_totals;
  real<lower=0> effect_scale;

  // Subjects by the last risk set that they are in: a sparse matrix with a column for each
  // row of covariates. Its first R rows are the vaccine arm's, in order of stratum and time.
  // Risk set r holds its rows from_row[r] to past_row[r] - 1.
  int<lower=1> L;
  vector<lower=0>[L] leaving;
  array[L] int<lower=1, upper=P> leaving_column;
  array[2 * R + 1] int<lower=1> leaving_start;
  array[R] int<lower=1, upper=R> from_row;
  array[R] int<lower=2, upper=R + 1> past_row;

  // Waning: the first column is a straight line in time, and the rest are a spline's bends.
  int<lower=0> M;
  matrix[J, M] basis;
  real<lower=0> trend_scale;
  real<lower=0> bend_scale;

  // Rough values that centre and scale the parameters. They change the speed, never the posterior.
  matrix<lower=0>[G, 2] rough_cases;
  matrix<lower=0>[G, 2] rough_exposure;
  vector[M] shape_score;
  vector<lower=0>[M] shape_information;
  vector<lower=0>[C] effect_error;
}
transformed data {
  matrix[G, K] level_centre;
  matrix[G, K] level_error;
  for (g in 1 : G) {
    vector[2] guess = rough_log_rr(rough_cases[g]', rough_exposure[g]', 0);
    matrix[K, 2] rough = rough_posteriors(prior_a, prior_b, guess[1], inv_square(guess[2]));
    level_centre[g] = rough[ : , 1]';
    level_error[g] = rough[ : , 2]';
  }
}
parameters {
  vector[G] level_raw;
  vector<multiplier=effect_error>[C] effect;
  vector[M] shape_raw;
  array[M > 0] real<lower=0> bendiness;
}
transformed parameters {
  vector[M] shape = zeros_vector(M);
  // The log density of each group, were each component of its prior the true one.
  matrix[G, K] log_joint;
  real log_shared = 0;
  {
    if (M > 0) {
      // shape / its prior scale, standardised by its normal approximation: that leaves no funnel.
      vector[M] scale = append_row(trend_scale, rep_vector(bendiness[1], M - 1));
      vector[M] variance = inv(1 + shape_information .* square(scale));
      vector[M] z = variance .* scale .* shape_score + sqrt(variance) .* shape_raw;
      shape = scale .* z;
      log_shared += std_normal_lpdf(z) + 0.5 * sum(log(variance));
    }
    vector[2 * R] left = csr_matrix_times_vector(2 * R, P, leaving, leaving_column, leaving_start,
                                                 exp(covariates * effect));
    vector[R + 1] left_vaccine = cumulative_sum(append_row(0, left[1 : R]));
    vector[R + 1] left_control = cumulative_sum(append_row(0, left[R + 1 : 2 * R]));
    vector[R] vaccinated = left_vaccine[past_row] - left_vaccine[from_row];
    vector[R] at_risk = vaccinated + (left_control[past_row] - left_control[from_row]);
    // The partial likelihood at a hazard ratio of 1. The loop adds what the ratio changes.
    log_shared += dot_product(case_totals, effect) - dot_product(cases, log(at_risk));

    for (k in 1 : K) {
      vector[G] level_if = level_centre[ : , k] + level_error[ : , k] .* level_raw;
      vector[J] by_comparison = partial_log_likelihood(level_if[group] + basis * shape, vaccine_cases, first_set,
                                                       comparison, vaccinated ./ at_risk, cases);
      log_joint[ : , k] = log(prior_weights[k] * level_error[ : , k]) + group_sums(by_comparison, group, G);
      for (g in 1 : G) {
        log_joint[g, k] += beta_on_theta(prior_a[k], prior_b[k], level_if[g]);
      }
    }
  }
}
model {
  effect ~ normal(0, effect_scale);
  bendiness ~ normal(0, bend_scale);
  target += log_shared;
  for (g in 1 : G) {
    target += log_sum_exp(log_joint[g]);
  }
}
generated quantities {
  array[G] int component;
  vector[G] level;
  for (g in 1 : G) {
    component[g] = categorical_rng(softmax(log_joint[g]'));
    level[g] = level_centre[g, component[g]] + level_error[g, component[g]] * level_raw[g];
  }
}
