/** Linear predictors of count_regression.stan, whose data block describes the arguments. */

/**
 * Smooths' and random intercepts' coefficients from near-standard-normal z.
 *
 * Under a normal approximation to the likelihood, each has SD `spread` and mean
 * spread^2 * shift, given the scales and the fixed coefficients. The form is so
 * centred for groups with many rows, and non-centred for groups with few.
 */
vector penalised_coefficients(vector z, vector spread, vector shift) {
  return spread .* fma(spread, shift, z);
}

/** One row a pattern and one column a parameter, on the link scale. */
matrix linear_predictors(vector beta, data matrix design, array[] int first_column,
                         array[] int column_coefficient, array[] int random_predictor,
                         array[,] int random_coefficient, data array[] vector offsets) {
  int P = size(first_column) - 1;
  matrix[rows(design), P] eta;
  for (p in 1 : P) {
    int from = first_column[p];
    int to = first_column[p + 1] - 1;
    if (to < from) {
      eta[ : , p] = zeros_vector(rows(design));
    } else {
      eta[ : , p] = design[ : , from : to] * beta[column_coefficient[from : to]];
    }
    if (size(offsets) > 0) {
      eta[ : , p] += offsets[p];
    }
  }
  for (r in 1 : size(random_predictor)) {
    eta[ : , random_predictor[r]] += beta[random_coefficient[r]];
  }
  return eta;
}

/** Score and observed information of the design's columns, from pattern_derivatives' rows. */
tuple(vector, matrix) coefficient_derivatives(matrix design, array[] int first_column,
                                              matrix parts) {
  int P = size(first_column) - 1;
  vector[cols(design)] score = zeros_vector(cols(design));
  matrix[cols(design), cols(design)] information = diag_matrix(score);
  for (p in 1 : P) {
    int from = first_column[p];
    int to = first_column[p + 1] - 1;
    if (to >= from) {
      score[from : to] = design[ : , from : to]' * parts[ : , 1 + p];
      for (q in 1 : p) {
        int left = first_column[q];
        int right = first_column[q + 1] - 1;
        if (right >= left) {
          information[from : to, left : right] = design[ : , from : to]'
              * diag_pre_multiply(parts[ : , 1 + p * P + q], design[ : , left : right]);
        }
      }
    }
  }
  return (score, symmetrize_from_lower_tri(information));
}
