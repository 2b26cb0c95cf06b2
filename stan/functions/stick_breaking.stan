/**
 * The sets of components that can be left of a stick, one a row of 0s and 1s.
 *
 * Up to 7 components, that is every subset, so that sticks_lpdf sums over all
 * the orders of breaking. A mixture does not depend on its labels, so this changes
 * no posterior of interest. But it makes all labellings equally likely: a chain
 * need not swap labels, which it seldom can, to find the weight of the small
 * components. With more components, only the order 1, 2, ... is kept.
 *
 * @param K Components
 */
matrix stick_remainders(int K) {
  int sets = K <= 7 ? to_int(round(2 ^ K)) - 1 : K;
  matrix[sets, K] members;
  for (s in 1:sets) {
    for (k in 1:K) {
      members[s, k] = K <= 7 ? (s %/% to_int(round(2 ^ (k - 1)))) % 2 : k >= s;
    }
  }
  return members;
}

/**
 * Entry (s, t) is 1 where one break leads from remainder s to remainder t.
 *
 * @param members Result of stick_remainders
 */
matrix stick_breaks(matrix members) {
  matrix[rows(members), rows(members)] common = members * members';
  matrix[rows(members), rows(members)] breaks;
  for (s in 1:rows(members)) {
    for (t in 1:rows(members)) {
      breaks[s, t] = common[s, t] == common[t, t] && common[s, s] == common[t, t] + 1;
    }
  }
  return breaks;
}

/**
 * Truncated stick-breaking density of mixture weights.
 *
 * @param weight Mixture weights
 * @param a, b Each break takes a Beta(a, b) share of what is left
 * @param members Result of stick_remainders
 * @param breaks Result of stick_breaks
 * @return log density, up to a constant, of all but one of the weights
 */
real sticks_lpdf(vector weight, data real a, data real b, data matrix members, data matrix breaks) {
  vector[rows(members)] log_left = log(members * weight);
  vector[rows(members)] per_break = exp(-a * log_left);
  // Start from the remainders of one component, and undo one break at a time.
  vector[rows(members)] orders = fdim(2, members * ones_vector(cols(members))) .* exp((b - a) * log_left);
  for (k in 2:cols(members)) {
    orders = per_break .* (breaks * orders);
  }
  return log(sum(orders)) + (a - 1) * sum(log(weight));
}
