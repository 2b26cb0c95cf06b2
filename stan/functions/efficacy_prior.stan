/**
 * The prior of efficacy in the reference programs: a mixture of betas.
 *
 * @param theta (1 - VE) / (2 - VE), the vaccine arm's share of the cases in a 1:1 trial
 * @param a First shape of each component
 * @param b Second shape of each component
 * @param weights Probability of each component
 */
real beta_mixture_lpdf(real theta, vector a, vector b, vector weights) {
  vector[rows(a)] terms = log(weights);
  for (k in 1 : rows(a)) {
    terms[k] += beta_lpdf(theta | a[k], b[k]);
  }
  return log_sum_exp(terms);
}
