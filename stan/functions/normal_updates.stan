/**
 * A normal prior updated by a log-likelihood slope * x - weight * x^2 / 2.
 *
 * As a parameter's offset and multiplier, these leave it near a standard normal whether its
 * data are many or few. That is a change of variables: a poor one costs time, never accuracy.
 */
vector updated_mean(real prior_mean, real prior_variance, data vector weight, data vector slope) {
  return (prior_mean / prior_variance + slope) ./ (inv(prior_variance) + weight);
}

vector updated_sd(real prior_variance, data vector weight) {
  return inv_sqrt(inv(prior_variance) + weight);
}

/** Sum x within each of G groups. */
vector group_sums(vector x, array[] int group, int G) {
  vector[G] total = zeros_vector(G);
  for (i in 1:size(group)) {
    total[group[i]] += x[i];
  }
  return total;
}
