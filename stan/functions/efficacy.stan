/**
 * Mixture of betas on theta = (1 - VE) / (2 - VE) = inv_logit(log_rr).
 * The caller adds the Jacobian, which is the standard logistic density.
 *
 * @param a First shape of each component; positive
 * @param b Second shape of each component; positive
 * @param weights Probability of each component; positive
 * @param log_rr Log of vaccine risk over control risk
 * @return Log density of theta, with all constants
 */
real theta_prior(vector a, vector b, vector weights, real log_rr) {
  return log_sum_exp(log(weights) - lbeta(a, b) + (a - 1) * log_inv_logit(log_rr)
                     + (b - 1) * log1m_inv_logit(log_rr));
}

/**
 * Each arm's risk as a fraction of the higher of the two.
 *
 * @param log_rr Log of vaccine risk over control risk
 * @return Log fractions, as (vaccine, control); one of them is 0
 */
vector relative_log_risks(real log_rr) {
  return [fmin(log_rr, 0), -fmax(log_rr, 0)]';
}

/**
 * Two binomials. Any real log_rr and logit_higher give valid risks, so the
 * sampler never has a proposal to reject.
 *
 * @param cases Cases, as (vaccine, control); zero is allowed
 * @param subjects Subjects in each arm
 * @param log_rr Log of vaccine risk over control risk
 * @param logit_higher Log odds of the higher of the two risks
 * @return Log probability, without the binomial coefficients
 */
real two_binomials(vector cases, vector subjects, real log_rr, real logit_higher) {
  vector[2] log_risk = log_inv_logit(logit_higher) + relative_log_risks(log_rr);
  real total = dot_product(cases, log_risk);
  for (arm in 1 : 2) {
    // An arm in which everyone fell ill would otherwise add 0 times infinity.
    if (subjects[arm] > cases[arm]) {
      total += (subjects[arm] - cases[arm]) * log1m_exp(log_risk[arm]);
    }
  }
  return total;
}

/**
 * A flat prior on the pooled risk, as a density for the higher risk.
 *
 * @param subjects Subjects in each arm
 * @param log_rr Log of vaccine risk over control risk
 * @return Log of the pooled risk over the higher risk
 */
real flat_pooled_risk(vector subjects, real log_rr) {
  return log_sum_exp(log(subjects / sum(subjects)) + relative_log_risks(log_rr));
}

/**
 * Rough estimates that centre and scale the parameters. They change how fast
 * the sampler runs, never the posterior.
 *
 * @param cases Cases, as (vaccine, control)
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
 * @param cases Cases, as (vaccine, control)
 * @param subjects Subjects in each arm
 * @return Its log odds and their standard error
 */
vector rough_logit_higher(vector cases, vector subjects) {
  int arm = cases[1] / subjects[1] > cases[2] / subjects[2] ? 1 : 2;
  real ill = cases[arm] + 0.5;
  real well = subjects[arm] - cases[arm] + 0.5;
  return [log(ill / well), sqrt(inv(ill) + inv(well))]';
}
