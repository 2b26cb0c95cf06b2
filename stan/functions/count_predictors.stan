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

/** The gradient in the design's coefficients, from that in each pattern's predictors. */
vector coefficient_score(matrix design, array[] int first_column, matrix slopes) {
  vector[cols(design)] score;
  for (p in 1 : cols(slopes)) {
    for (k in first_column[p] : (first_column[p + 1] - 1)) {
      score[k] = dot_product(design[ : , k], slopes[ : , p]);
    }
  }
  return score;
}

/** Observed information of the design's coefficients, from pattern_derivatives' rows. */
matrix coefficient_information(matrix design, array[] int first_column, matrix parts) {
  int P = size(first_column) - 1;
  matrix[cols(design), cols(design)] information = rep_matrix(0, cols(design), cols(design));
  for (p in 1 : P) {
    int from = first_column[p];
    int to = first_column[p + 1] - 1;
    for (q in 1 : p) {
      int left = first_column[q];
      int right = first_column[q + 1] - 1;
      if (to >= from && right >= left) {
        information[from : to, left : right] = design[ : , from : to]'
            * diag_pre_multiply(parts[ : , 1 + p * P + q], design[ : , left : right]);
      }
    }
  }
  return symmetrize_from_lower_tri(information);
}
