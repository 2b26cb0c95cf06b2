/** The score and observed information, which Stan's optimiser does not report. */

/**
 * One pattern's log-likelihood, then its gradient in eta, then minus its Hessian.
 * Five-point differences along each axis and diagonal leave errors near 1e-10,
 * small enough to tell a ridge of the likelihood from a peak.
 */
row_vector pattern_derivatives(int base, int zero, array[] int counts, data vector weight,
                               row_vector eta) {
  int P = cols(eta);
  int second = min(2, P);
  int third = min(3, P);
  real h = 0.003;
  row_vector[1 + P + P * P] found;
  vector[4] change;
  found[1] = pattern_log_likelihood(base, zero, counts, weight, eta[1], eta[second], eta[third],
                                    eta[P]);
  for (p in 1 : P) {
    for (gap in 0 : (p - 1)) {
      int q = p - gap;
      for (k in 1 : 4) {
        real move = h * (k - 2 - (k <= 2));
        change[k] = pattern_log_likelihood(base, zero, counts, weight, eta[1] + move * (q == 1),
                                           eta[second] + move * (p == second || q == second),
                                           eta[third] + move * (p == third || q == third),
                                           eta[P] + move * (p == P)) - found[1];
      }
      real bend = (change[1] + change[4] - 16 * (change[2] + change[3])) / (12 * square(h));
      if (p == q) {
        found[1 + p] = (change[1] - change[4] + 8 * (change[3] - change[2])) / (12 * h);
      } else {
        bend = (bend - found[1 + p * P + p] - found[1 + q * P + q]) / 2;
      }
      found[1 + p * P + q] = bend;
      found[1 + q * P + p] = bend;
    }
  }
  return found;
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
