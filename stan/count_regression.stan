/**
 * Distributional regression for counts (GAMLSS): each parameter of a count family has its
 * own linear predictor, with smooths and random intercepts. The program is sampled, or
 * optimised for maximum likelihood. count_queries.stan derives predictions and checks from
 * its coefficients, and reference/ has ZANBI and ZAPIG regression written plainly.
 */
functions {
  #include functions/count_families.stan
  #include functions/count_nbi_kernel.stan
  #include functions/count_predictors.stan
  #include functions/count_derivatives.stan
}
data {
  #include fragments/count_design.stan

  // prior_root * coefficients - prior_mean is standard normal. When optimising, this holds
  // the smooths' penalties and nothing else.
  int<lower=0> F; // coefficients with a fixed prior
  int<lower=0> M;
  matrix[M, F] prior_root;
  vector[M] prior_mean;

  // Random intercepts and smooths: normal effects, with a half-normal scale for each term.
  int<lower=0> Q; // effects; they come after the other coefficients
  int<lower=0> G; // terms
  array[Q] int<lower=1, upper=G> scale_of;
  real<lower=0> scale_prior;

  int<lower=0, upper=1> optimising; // if so, report the score and information

  // The rest affects speed only. If S > 0, nbi_kernel stands in for the sum over patterns.
  int<lower=0> S; // counts of 2 or more, pooled over the patterns that share a sigma
  array[S] int<lower=2> pooled_y;
  vector<lower=0>[S] pooled_weight;
  array[S] int<lower=1, upper=N> pooled_pattern;

  // A change of variables, from a normal approximation, makes the target near a standard normal.
  vector[F] start;
  matrix[F, F] whitening;
  vector[G] log_scale_start;
  vector<lower=0>[G] log_scale_unit; // 0 holds a scale at its start, for a smooth of given df
  vector<lower=0>[Q] precision; // of each effect's likelihood
  vector[Q] score_at_zero; // its slope at an effect of 0
  matrix[Q, F] cross_information; // that slope's fall with theta
}
transformed data {
  int K = size(X);
  matrix[N, K] design = as_matrix(N, X);
  // Every pattern's base_counts, end to end, and its totals.
  int extra = truncates(zero);
  array[C + N * extra] int counts = zeros_int_array(C + N * extra);
  vector[N] zeros = zeros_vector(N);
  vector[N] positives = zeros_vector(N);
  vector[N] events = zeros_vector(N);
  for (n in 1 : N) {
    for (cell in first_cell[n] : (first_cell[n + 1] - 1)) {
      counts[cell + n * extra] = y[cell];
      zeros[n] += weight[cell] * (y[cell] == 0);
      positives[n] += weight[cell] * (y[cell] > 0);
      events[n] += weight[cell] * y[cell];
    }
  }
}
parameters {
  vector[F] theta;
  vector[Q] z;
  vector[G] scale_raw;
}
model {
  vector[F + Q] beta;
  beta[ : F] = start + whitening * theta;
  target += -0.5 * dot_self(prior_root * beta[ : F] - prior_mean);

  if (G > 0) {
    // Given the scales and theta, an effect has SD `spread` under the approximation. The form
    // is so centred for groups with many rows, and non-centred for groups with few.
    vector[G] log_scale = log_scale_start + log_scale_unit .* scale_raw;
    vector[Q] prior_precision = exp(-2 * log_scale)[scale_of];
    vector[Q] spread = inv_sqrt(precision + prior_precision);
    beta[(F + 1) : ] = spread .* fma(spread, score_at_zero - cross_information * theta, z);
    target += -0.5 * dot_product(square(beta[(F + 1) : ]), prior_precision)
              - sum(log_scale[scale_of]) + sum(log(spread));
    for (g in 1 : G) {
      target += log_scale_unit[g] > 0 ? normal_lpdf(exp(log_scale[g]) | 0, scale_prior) + log_scale[g]
                : std_normal_lpdf(scale_raw[g]);
    }
  }

  matrix[N, P] eta = linear_predictors(beta, design, first_column, column_coefficient,
                                       random_predictor, random_coefficient, offsets);
  if (S > 0) {
    target += nbi_kernel(zero, eta, zeros, positives, events, pooled_y, pooled_weight, pooled_pattern);
  } else {
    int terms = 0;
    for (n in 1 : N) {
      int from = first_cell[n];
      int to = first_cell[n + 1] - 1;
      if (base == DPO() || base == CMP()) {
        // A wild trial step must not fill the memory with normalising sums.
        array[2] int window = base_window(base, eta[n, 1], eta[n, 2]);
        terms += (window[2] - window[1]) * (base == DPO() ? 1 : 4);
        if (terms > 40000000) {
          reject("count_regression: the normalising sums have too many terms");
        }
      }
      target += pattern_log_likelihood(base, zero, counts[(from + (n - 1) * extra) : (to + n * extra)],
                                       weight[from : to], eta[n, 1], eta[n, min(2, P)],
                                       eta[n, min(3, P)], eta[n, P]);
    }
  }
}
generated quantities {
  vector[F + Q] coefficients = append_row(start + whitening * theta, z);
  vector[G] scale = exp(log_scale_start + log_scale_unit .* scale_raw);
  if (G > 0) {
    vector[Q] spread = inv_sqrt(precision + inv_square(scale)[scale_of]);
    coefficients[(F + 1) : ] = spread .* fma(spread, score_at_zero - cross_information * theta, z);
  }

  real log_likelihood;
  vector[optimising * K] score;
  matrix[optimising * K, optimising * K] information;
  if (optimising) {
    matrix[N, P] eta = linear_predictors(coefficients, design, first_column, column_coefficient,
                                         random_predictor, random_coefficient, offsets);
    matrix[N, 1 + P + P * P] parts;
    for (n in 1 : N) {
      int from = first_cell[n];
      int to = first_cell[n + 1] - 1;
      parts[n] = pattern_derivatives(base, zero, base_counts(zero, y[from : to]), weight[from : to], eta[n]);
    }
    log_likelihood = sum(parts[ : , 1]);
    score = coefficient_score(design, first_column, parts[ : , 2 : (P + 1)]);
    information = coefficient_information(design, first_column, parts);
  }
}
