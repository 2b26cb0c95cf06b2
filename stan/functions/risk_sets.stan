/**
 * Cox's partial likelihood, for many two-arm comparisons at once.
 *
 * If a share p of those at risk of an event are treated, then under a hazard ratio h the
 * event is a treated subject's with probability h p / (1 - p + h p). A row holds the
 * events of one comparison that have the same p. Rows are sorted by comparison.
 *
 * @param log_ratio Log hazard ratio of each comparison
 * @param treated Its events in the treated arm
 * @param first Its first row, with the number of rows + 1 appended
 * @param comparison Of each row
 * @param share p of each row
 * @param events Of each row, in both arms
 */

/** Each comparison's log partial likelihood, less that of a hazard ratio of 1. */
vector partial_log_likelihood(vector log_ratio, data vector treated, array[] int first,
                              array[] int comparison, vector share, data vector events) {
  int R = rows(events);
  return treated .* log_ratio
         - csr_matrix_times_vector(rows(treated), R, events, linspaced_int_array(R, 1, R), first,
                                   log(fma(share, exp(log_ratio)[comparison], 1 - share)));
}

/**
 * Approximate each log partial likelihood as slope * x - weight * x^2 / 2, about its mode
 * under a Normal(0, variance) prior. Only the speed of sampling should depend on this.
 *
 * @return {weight, slope}
 */
array[] vector expand_partial_likelihood(real variance, vector treated, array[] int comparison,
                                         vector share, vector events) {
  int J = rows(treated);
  vector[J] mode = zeros_vector(J);
  vector[J] weight;
  vector[J] slope;
  for (iteration in 1:20) {
    vector[rows(events)] chance = inv_logit(logit(share) + mode[comparison]);
    weight = group_sums(events .* chance .* (1 - chance), comparison, J);
    slope = weight .* mode + treated - group_sums(events .* chance, comparison, J);
    // Newton's step, of at most 1.
    mode += fmax(-1, fmin(1, slope ./ (inv(variance) + weight) - mode));
  }
  return {weight, slope};
}
