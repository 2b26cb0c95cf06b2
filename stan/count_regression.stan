/**
 * Distributional regression for counts (GAMLSS): each parameter of a count family
 * has its own linear predictor, with smooths and random intercepts.
 *
 * Rows with the same covariates form a pattern, and rows of a pattern with the
 * same count form a cell, which has a weight.
 *
 * task: 1 sample, 2 optimise, or report for given coefficients 3 derivatives,
 *       4 log-pmf, 5 tails, 6 moments, 7 mean, 8 mean and slopes, 9 quantiles,
 *       10 expected frequencies, 11 replicated frequencies, 12 expected total,
 *       13 expected total and its gradient
 */
functions {
  #include functions/integer_floor.stan
  #include functions/negative_binomial.stan
  #include functions/poisson_inverse_gaussian.stan
  #include functions/delaporte.stan
  #include functions/sichel.stan
  #include functions/double_poisson.stan
  #include functions/com_poisson.stan
  #include functions/logarithmic.stan
  #include functions/zipf.stan
  #include functions/count_families.stan
  #include functions/count_nbi_kernel.stan
  #include functions/count_queries.stan
  #include functions/count_predictors.stan
}
data {
  int<lower=1, upper=13> task;
  int<lower=1, upper=10> base; // see count_families.stan
  int<lower=1, upper=4> zero;
  int<lower=1, upper=3> P; // linear predictors

  int<lower=1> N; // patterns
  int<lower=0> C; // cells
  array[C > 0 ? N + 1 : 0] int<lower=1> first_cell; // of each pattern, then C + 1
  array[C] int<lower=0> y; // rising within a pattern
  vector<lower=0>[C] weight; // for quantiles, the rising probabilities
  int<lower=0> top; // largest count with a frequency of its own

  // If there are any, nbi_kernel stands in for the sum over patterns.
  int<lower=0> S; // counts of 2 or more, pooled over the patterns that share a sigma
  array[S] int<lower=2> pooled_y;
  vector<lower=0>[S] pooled_weight;
  array[S] int<lower=1, upper=N> pooled_pattern;

  int<lower=0> F; // coefficients with a fixed prior
  int<lower=0> Q; // coefficients whose prior has an estimated scale; they come after
  int<lower=0> G; // estimated scales
  array[P + 1] int<lower=1> first_column; // of each predictor in X, then one past the last
  array[first_column[P + 1] - 1] vector[N] X; // one vector a column
  array[size(X)] int<lower=1, upper=F + Q> column_coefficient;
  int<lower=0> R; // random intercept terms
  array[R] int<lower=1, upper=P> random_predictor;
  array[R, N] int<lower=1, upper=F + Q> random_coefficient;
  int<lower=0, upper=1> has_offset;
  array[has_offset * P] vector[N] offsets;

  // prior_root * coefficients - prior_mean is standard normal. When optimising,
  // this holds the smooths' penalties and nothing else.
  int<lower=0> M;
  matrix[M, F] prior_root;
  vector[M] prior_mean;
  array[G > 0 ? Q : 0] int<lower=1, upper=G> scale_of;
  real<lower=0> scale_prior; // scales are half-normal with this SD

  // A change of variables that makes the target near a standard normal. It
  // affects speed only; see count_predictors.stan.
  vector[F] start;
  matrix[F, F] whitening;
  vector[G] log_scale_start;
  vector<lower=0>[G] log_scale_unit;
  vector<lower=0>[size(scale_of)] precision;
  vector[size(scale_of)] pull;
  matrix[size(scale_of), F] lean;
}
transformed data {
  int fitting = task <= 2;
  int optimising = task == 2;
  int wants_derivatives = task == 3;
  int wants_log_pmf = task == 4;
  int wants_tails = task == 5;
  int wants_moments = task == 6;
  int wants_expected = task == 7;
  int wants_slopes = task == 8;
  int wants_quantiles = task == 9;
  int wants_frequency = task == 10;
  int wants_replicate = task == 11;
  int wants_total = task == 12;
  int wants_total_score = task == 13;

  int K = size(X);
  int bins = (wants_frequency || wants_replicate) * (top + 2);
  matrix[N, K] design;
  for (k in 1 : K) {
    design[ : , k] = X[k];
  }
  // Every pattern's base_counts, end to end, and its totals.
  int extra = zero == 2 || zero == 3;
  array[C + N * extra] int counts = zeros_int_array(C + N * extra);
  vector[N] zeros = zeros_vector(N);
  vector[N] positives = zeros_vector(N);
  vector[N] events = zeros_vector(N);
  for (n in 1 : (size(first_cell) - 1)) {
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
  if (fitting) {
    vector[G] log_scale = log_scale_start + log_scale_unit .* scale_raw;
    vector[F + Q] beta;
    beta[ : F] = start + whitening * theta;
    target += -0.5 * dot_self(prior_root * beta[ : F] - prior_mean);
    if (G > 0) {
      vector[Q] prior_precision = exp(-2 * log_scale)[scale_of];
      vector[Q] spread = inv_sqrt(precision + prior_precision);
      beta[(F + 1) : ] = penalised_coefficients(z, spread, pull - lean * theta);
      target += -0.5 * dot_product(square(beta[(F + 1) : ]), prior_precision)
                - sum(log_scale[scale_of]) + sum(log(spread));
      target += normal_lpdf(exp(log_scale) | 0, scale_prior) + sum(log_scale);
    }
    matrix[N, P] eta = linear_predictors(beta, design, first_column, column_coefficient,
                                         random_predictor, random_coefficient, offsets);
    if (S > 0) {
      target += nbi_kernel(zero, eta, zeros, positives, events, pooled_y, pooled_weight,
                           pooled_pattern);
    } else {
      int terms = 0;
      for (n in 1 : N) {
        int from = first_cell[n];
        int to = first_cell[n + 1] - 1;
        if (base == 7 || base == 8) {
          // A wild trial step must not fill the memory with DPO's or CMP's normalising sums.
          array[2] int window = base_window(base, eta[n, 1], eta[n, 2]);
          terms += (window[2] - window[1]) * (base == 7 ? 1 : 4);
          if (terms > 40000000) {
            reject("count_regression: the normalising sums have too many terms");
          }
        }
        target += pattern_log_likelihood(base, zero, counts[(from + (n - 1) * extra) : (to + n * extra)],
                                         weight[from : to], eta[n, 1], eta[n, min(2, P)], eta[n, P]);
      }
    }
  }
}
generated quantities {
  vector[fitting * (F + Q)] coefficients;
  vector[G] scale = exp(log_scale_start + log_scale_unit .* scale_raw);
  real log_likelihood;
  vector[(optimising || wants_total_score) * K] score;
  matrix[optimising * K, optimising * K] information;
  matrix[wants_derivatives * N, 1 + P + P * P] derivatives;
  vector[wants_log_pmf * C] log_pmf;
  matrix[wants_tails * C, 3] tails;
  matrix[wants_moments * N, 5] moments;
  vector[wants_expected * N] expected;
  matrix[wants_slopes * N, P + 1] expected_and_slopes;
  vector[wants_quantiles * C] quantiles;
  vector[bins] frequency = zeros_vector(bins);
  real total = wants_total || wants_total_score ? 0 : not_a_number();
  {
    vector[F + Q] beta = append_row(start + whitening * theta, z);
    if (G > 0) {
      beta[(F + 1) : ] = penalised_coefficients(
          z, inv_sqrt(precision + inv_square(scale)[scale_of]), pull - lean * theta);
    }
    if (fitting) {
      coefficients = beta;
    }
    if (optimising || !fitting) {
      matrix[N, P] eta = linear_predictors(beta, design, first_column, column_coefficient,
                                           random_predictor, random_coefficient, offsets);
      int derived = (optimising || wants_derivatives) * N;
      matrix[derived, 1 + P + P * P] parts = rep_matrix(0, derived, 1 + P + P * P);
      matrix[wants_total_score * N, P] slopes = rep_matrix(0, wants_total_score * N, P);
      for (n in 1 : N) {
        int from = C > 0 ? first_cell[n] : 1;
        int to = C > 0 ? first_cell[n + 1] - 1 : 0;
        real observations = zeros[n] + positives[n];
        if (optimising || wants_derivatives) {
          parts[n] = pattern_derivatives(base, zero, base_counts(zero, y[from : to]),
                                         weight[from : to], eta[n]);
        } else if (wants_log_pmf) {
          log_pmf[from : to] = log_pmf_at(base, zero, y[from : to], eta[n]);
        } else if (wants_tails) {
          tails[from : to] = log_tails(base, zero, y[from : to], eta[n]);
        } else if (wants_moments) {
          moments[n] = moments_at(base, zero, eta[n])';
        } else if (wants_expected) {
          expected[n] = mean_at(base, zero, eta[n], 0, 0);
        } else if (wants_slopes) {
          expected_and_slopes[n] = mean_and_slopes(base, zero, eta[n]);
        } else if (wants_quantiles) {
          quantiles[from : to] = count_quantiles(base, zero, weight[from : to], eta[n]);
        } else if (wants_frequency) {
          frequency += observations * topped_pmf(base, zero, top, eta[n]);
        } else if (wants_replicate) {
          frequency += to_vector(multinomial_rng(topped_pmf(base, zero, top, eta[n]),
                                                 to_int(observations)));
        } else if (wants_total) {
          total += observations * mean_at(base, zero, eta[n], 0, 0);
        } else {
          row_vector[P + 1] found = mean_and_slopes(base, zero, eta[n]);
          total += observations * found[1];
          slopes[n] = observations * found[1] * found[2 : ];
        }
      }
      if (optimising) {
        log_likelihood = sum(parts[ : , 1]);
        score = coefficient_score(design, first_column, parts[ : , 2 : (P + 1)]);
        information = coefficient_information(design, first_column, parts);
      } else if (wants_derivatives) {
        derivatives = parts;
      } else if (wants_total_score) {
        score = coefficient_score(design, first_column, slopes);
      }
    }
  }
}
