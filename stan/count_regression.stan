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
  int K = size(X);
  int bins = task == 10 || task == 11 ? top + 2 : 0;
  matrix[N, K] design;
  for (k in 1 : K) {
    design[ : , k] = X[k];
  }
  // Every pattern's base_counts, end to end.
  int extra = zero == 2 || zero == 3;
  array[C + N * extra] int counts = zeros_int_array(C + N * extra);
  for (n in 1 : (size(first_cell) - 1)) {
    for (cell in first_cell[n] : (first_cell[n + 1] - 1)) {
      counts[cell + n * extra] = y[cell];
    }
  }
}
parameters {
  vector[F] theta;
  vector[Q] z;
  vector[G] scale_raw;
}
model {
  if (task <= 2) {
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
    int terms = 0;
    for (n in 1 : N) {
      int from = first_cell[n];
      int to = first_cell[n + 1] - 1;
      if (base == 7 || base == 8) {
        // A wild trial step must not fill the memory with normalising sums.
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
generated quantities {
  vector[task <= 2 ? F + Q : 0] coefficients;
  vector[G] scale = exp(log_scale_start + log_scale_unit .* scale_raw);
  real log_likelihood;
  vector[task == 2 || task == 13 ? K : 0] score;
  matrix[task == 2 ? K : 0, task == 2 ? K : 0] information;
  matrix[task == 3 ? N : 0, 1 + P + P * P] derivatives;
  vector[task == 4 ? C : 0] log_pmf;
  matrix[task == 5 ? C : 0, 3] tails;
  matrix[task == 6 ? N : 0, 5] moments;
  vector[task == 7 ? N : 0] expected;
  matrix[task == 8 ? N : 0, P + 1] expected_and_slopes;
  vector[task == 9 ? C : 0] quantiles;
  vector[bins] frequency = zeros_vector(bins);
  real total = task >= 12 ? 0 : not_a_number();
  {
    vector[F + Q] beta = append_row(start + whitening * theta, z);
    if (G > 0) {
      beta[(F + 1) : ] = penalised_coefficients(
          z, inv_sqrt(precision + inv_square(scale)[scale_of]), pull - lean * theta);
    }
    if (task <= 2) {
      coefficients = beta;
    }
    if (task > 1) {
      matrix[N, P] eta = linear_predictors(beta, design, first_column, column_coefficient,
                                           random_predictor, random_coefficient, offsets);
      int derived = task <= 3 || task == 13 ? N : 0;
      matrix[derived, 1 + P + P * P] parts = rep_matrix(0, derived, 1 + P + P * P);
      for (n in 1 : N) {
        int from = C > 0 ? first_cell[n] : 1;
        int to = C > 0 ? first_cell[n + 1] - 1 : 0;
        if (task <= 3) {
          parts[n] = pattern_derivatives(base, zero, base_counts(zero, y[from : to]),
                                         weight[from : to], eta[n]);
        } else if (task == 4) {
          log_pmf[from : to] = log_pmf_at(base, zero, y[from : to], eta[n]);
        } else if (task == 5) {
          tails[from : to] = log_tails(base, zero, y[from : to], eta[n]);
        } else if (task == 6) {
          moments[n] = moments_at(base, zero, eta[n])';
        } else if (task == 7) {
          expected[n] = mean_at(base, zero, eta[n], 0, 0);
        } else if (task == 8) {
          expected_and_slopes[n] = mean_and_slopes(base, zero, eta[n]);
        } else if (task == 9) {
          quantiles[from : to] = count_quantiles(base, zero, weight[from : to], eta[n]);
        } else if (task == 10) {
          frequency += sum(weight[from : to]) * topped_pmf(base, zero, top, eta[n]);
        } else if (task == 11) {
          frequency += to_vector(multinomial_rng(topped_pmf(base, zero, top, eta[n]),
                                                 to_int(sum(weight[from : to]))));
        } else if (task == 12) {
          total += sum(weight[from : to]) * mean_at(base, zero, eta[n], 0, 0);
        } else {
          row_vector[P + 1] found = mean_and_slopes(base, zero, eta[n]);
          total += sum(weight[from : to]) * found[1];
          parts[n, 2 : (P + 1)] = sum(weight[from : to]) * found[1] * found[2 : ];
        }
      }
      if (task == 2) {
        log_likelihood = sum(parts[ : , 1]);
        (score, information) = coefficient_derivatives(design, first_column, parts);
      } else if (task == 3) {
        derivatives = parts;
      } else if (task == 13) {
        score = coefficient_derivatives(design, first_column, parts).1;
      }
    }
  }
}
