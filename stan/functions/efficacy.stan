// Counts are J x 2 matrices: a row for each trial or subgroup, as (vaccine, control).

/**
 * A beta prior on theta = (1 - VE) / (2 - VE), whose log odds are log_rr.
 *
 * @param a First shape; positive
 * @param b Second shape; positive
 * @param log_rr Log of vaccine risk over control risk
 * @return Log density of log_rr, with the Jacobian and all constants
 */
real beta_on_theta(real a, real b, real log_rr) {
  return a * log_inv_logit(log_rr) + b * log1m_inv_logit(log_rr) - lbeta(a, b);
}

/**
 * Two binomials, with a flat prior on the pooled risk. Any real log_rr and
 * logit_higher give valid risks, so the sampler never has a proposal to reject.
 *
 * @param cases Cases in each arm; zero is allowed
 * @param well Subjects who did not become cases
 * @param log_allocation Log of vaccine subjects over control subjects
 * @param log_rr Log of vaccine risk over control risk
 * @param logit_higher Log odds of the higher of the two risks
 * @return Log density of the cases and logit_higher, up to a constant
 */
real two_binomials(matrix cases, matrix well, vector log_allocation, vector log_rr, vector logit_higher) {
  int J = rows(cases);
  vector[J] log_higher = log_inv_logit(logit_higher);
  vector[J] harm = 0.5 * (log_rr + abs(log_rr)); // fmax(log_rr, 0), in a form that vectorises
  vector[J] log_control = log_higher - harm;
  vector[J] log_vaccine = log_higher + (log_rr - harm);
  // The Jacobian from the pooled risk to logit_higher is pooled * (1 - higher).
  real log_pooled = sum(log_control) + sum(log1p_exp(log_rr + log_allocation));
  return log_pooled + sum(log_higher) - sum(logit_higher)
         + dot_product(col(cases, 1), log_vaccine) + dot_product(col(well, 1), log1m_exp(log_vaccine))
         + dot_product(col(cases, 2), log_control) + dot_product(col(well, 2), log1m_exp(log_control));
}

/**
 * The vaccine arm's share of the cases, given their total.
 *
 * @param cases Cases in each arm; zero is allowed
 * @param log_allocation Log of vaccine exposure over control exposure
 * @param log_rr Log of vaccine risk over control risk
 * @return Log probability, without the binomial coefficients
 */
real case_split(matrix cases, vector log_allocation, vector log_rr) {
  vector[rows(cases)] log_odds = log_rr + log_allocation;
  return dot_product(col(cases, 1), log_odds)
         - dot_product(col(cases, 1) + col(cases, 2), log1p_exp(log_odds));
}

/**
 * Each component of the prior, updated by a normal estimate of log_rr.
 * Standardising log_rr by these gives all components the same shape, so the
 * sampler can miss none, however narrow or far from the others.
 *
 * @param a First shape of each component
 * @param b Second shape of each component
 * @param estimate The data's estimate of log_rr
 * @param precision Its inverse variance
 * @return A row for each component: the approximate mean and standard deviation
 */
matrix rough_posteriors(vector a, vector b, real estimate, real precision) {
  vector[rows(a)] prior_precision = inv(trigamma(a) + trigamma(b));
  vector[rows(a)] variance = inv(prior_precision + precision);
  return append_col(variance .* (prior_precision .* (digamma(a) - digamma(b)) + precision * estimate),
                    sqrt(variance));
}

/**
 * Rough estimates that centre and scale the parameters. They change how fast
 * the sampler runs, never the posterior.
 *
 * @param cases One row's cases, as (vaccine, control)
 * @param exposure Subjects or person-time in each arm
 * @param binomial_risks 1 for subjects in the two-binomial model, else 0
 * @return The log risk ratio and its standard error
 */
vector rough_log_rr(vector cases, vector exposure, int binomial_risks) {
  vector[2] padded = cases + 0.5;
  vector[2] at_risk = exposure + binomial_risks;
  return [log(padded[1] / at_risk[1]) - log(padded[2] / at_risk[2]),
          sqrt(sum(inv(padded) - binomial_risks * inv(at_risk)))]';
}

/**
 * The same for the higher risk.
 *
 * @param cases One row's cases, as (vaccine, control)
 * @param subjects Subjects in each arm
 * @return Its log odds and their standard error
 */
vector rough_logit_higher(vector cases, vector subjects) {
  int arm = cases[1] / subjects[1] > cases[2] / subjects[2] ? 1 : 2;
  real ill = cases[arm] + 0.5;
  real well = subjects[arm] - cases[arm] + 0.5;
  return [log(ill / well), sqrt(inv(ill) + inv(well))]';
}
