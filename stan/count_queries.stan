/**
 * Probabilities, moments and checks of a count regression at given coefficients, from the
 * same log-pmf that count_regression.stan fits. Run it once, with fixed_param.
 */
functions {
  #include functions/count_families.stan
  #include functions/count_predictors.stan
  #include functions/count_derivatives.stan
  #include functions/count_queries.stan

  // Queries with a row for each cell.
  int LOG_PMF() { return 1; }
  int TAILS() { return 2; }
  int QUANTILES() { return 3; } // the cells' weights are then the rising probabilities
  // With a row for each pattern.
  int DERIVATIVES() { return 4; }
  int MOMENTS() { return 5; }
  int EXPECTED() { return 6; }
  int EXPECTED_AND_SLOPES() { return 7; }
  // With one row, summed over the observations.
  int FREQUENCY() { return 8; }
  int REPLICATED_FREQUENCY() { return 9; }
  int TOTAL() { return 10; }
  int TOTAL_AND_SLOPES() { return 11; }
}
data {
  #include fragments/count_design.stan

  int<lower=LOG_PMF(), upper=TOTAL_AND_SLOPES()> query;
  int<lower=0> top; // largest count with a frequency of its own
  int<lower=1> D; // sets of coefficients, such as posterior draws
  int<lower=1> B; // coefficients
  array[D] vector[B] coefficients;
}
transformed data {
  int K = size(X);
  matrix[N, K] design = as_matrix(N, X);
  int height = query <= QUANTILES() ? C : query <= EXPECTED_AND_SLOPES() ? N : 1;
  // In the order of the queries.
  array[TOTAL_AND_SLOPES()] int widths = {1, 3, 1, 1 + P + P * P, 5, 1, 1 + P, top + 2, top + 2, 1, 1 + K};
  int width = widths[query];
  int sloped = (query == TOTAL_AND_SLOPES()) * N;
}
generated quantities {
  // One table for each set of coefficients, end to end and row by row.
  vector[D * height * width] answer;
  for (d in 1 : D) {
    matrix[N, P] eta = linear_predictors(coefficients[d], design, first_column, column_coefficient,
                                         random_predictor, random_coefficient, offsets);
    matrix[height, width] found = rep_matrix(0, height, width);
    matrix[sloped, P] slopes = rep_matrix(0, sloped, P);
    for (n in 1 : N) {
      int from = C > 0 ? first_cell[n] : 1;
      int to = C > 0 ? first_cell[n + 1] - 1 : 0;
      real observations = sum(weight[from : to]);
      if (query == LOG_PMF()) {
        found[from : to, 1] = log_pmf_at(base, zero, y[from : to], eta[n]);
      } else if (query == TAILS()) {
        found[from : to] = log_tails(base, zero, y[from : to], eta[n]);
      } else if (query == QUANTILES()) {
        found[from : to, 1] = count_quantiles(base, zero, weight[from : to], eta[n]);
      } else if (query == DERIVATIVES()) {
        found[n] = pattern_derivatives(base, zero, base_counts(zero, y[from : to]), weight[from : to], eta[n]);
      } else if (query == MOMENTS()) {
        found[n] = moments_at(base, zero, eta[n])';
      } else if (query == EXPECTED()) {
        found[n, 1] = mean_at(base, zero, eta[n], 0, 0);
      } else if (query == EXPECTED_AND_SLOPES()) {
        found[n] = mean_and_slopes(base, zero, eta[n]);
      } else if (query == FREQUENCY()) {
        found[1] += observations * topped_pmf(base, zero, top, eta[n])';
      } else if (query == REPLICATED_FREQUENCY()) {
        found[1] += to_row_vector(multinomial_rng(topped_pmf(base, zero, top, eta[n]), to_int(observations)));
      } else if (query == TOTAL()) {
        found[1, 1] += observations * mean_at(base, zero, eta[n], 0, 0);
      } else {
        row_vector[1 + P] own = mean_and_slopes(base, zero, eta[n]);
        found[1, 1] += observations * own[1];
        slopes[n] = observations * own[1] * own[2 : ];
      }
    }
    if (query == TOTAL_AND_SLOPES()) {
      found[1, 2 : ] = coefficient_score(design, first_column, slopes)';
    }
    answer[((d - 1) * height * width + 1) : (d * height * width)] = to_vector(found');
  }
}
