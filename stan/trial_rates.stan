/**
 * Rates of adverse events by trial arm. reference/trial_rates.stan is the same model,
 * written plainly.
 *
 * The unit is the patient. A patient's total is drawn from the chosen family, with
 * mean (the arm's rate) x (exposure, weighted by course type). The total is then
 * shared among the course types. So courses of one patient are never taken as
 * independent, except in the Poisson family, where the two views are the same.
 *
 * Where onsets are known, exposure is weighted by a baseline that changes with time and
 * that the arms share, and the onsets have that baseline's density. With the negative
 * binomial this is a Poisson process with gamma frailty, whose likelihood also holds when
 * patients leave because of the events that they have had.
 *
 * A cell holds the patients of one arm with the same exposure and covariates; a profile
 * holds those of a cell with the same counts. Exposure is 1 for the average patient.
 */
functions {
#include functions/integer_floor.stan
#include functions/negative_binomial.stan
#include functions/com_poisson.stan
#include functions/double_poisson.stan
#include functions/piecewise_baseline.stan

  int POISSON() { return 1; }
  int NEGATIVE_BINOMIAL() { return 2; }
  int COM_POISSON() { return 3; }
  int DOUBLE_POISSON() { return 4; }

  /** log P(Y = y) for counts that share their parameters, with all constants. */
  vector total_log_pmf(array[] int y, real log_mu, real log_dispersion, int family) {
    if (family == NEGATIVE_BINOMIAL()) {
      return nbi_log_pmf(y, log_mu, log_dispersion);
    } else if (family == COM_POISSON()) {
      return com_poisson_log_pmf(y, log_mu, log_dispersion);
    } else if (family == DOUBLE_POISSON()) {
      return double_poisson_log_pmf(y, log_mu, log_dispersion);
    }
    return to_vector(y) * log_mu - exp(log_mu) - lgamma(to_vector(y) + 1);
  }

  /** The first and last count with any probability, in a COM-Poisson or a double Poisson. */
  array[] int support(real log_mu, real log_dispersion, int family) {
    return family == COM_POISSON() ? com_poisson_window(log_mu, log_dispersion)
                                   : double_poisson_window(log_mu, log_dispersion);
  }

  /** Draw n totals from a COM-Poisson or a double Poisson. */
  array[] int totals_rng(int n, real log_mu, real log_dispersion, int family) {
    array[2] int ends = support(log_mu, log_dispersion, family);
    array[ends[2] - ends[1] + 1] int counts = linspaced_int_array(ends[2] - ends[1] + 1, ends[1], ends[2]);
    vector[size(counts)] below
        = cumulative_sum(softmax(total_log_pmf(counts, log_mu, log_dispersion, family)));
    array[n] int drawn;
    for (i in 1:n) {
      real level = uniform_rng(0, 1);
      int k = 1;
      while (k < size(counts) && below[k] < level) {
        k += 1;
      }
      drawn[i] = counts[k];
    }
    return drawn;
  }

  /** Mean of a double Poisson, which can be far from its location when that is small. */
  real double_poisson_mean(real log_mu, real log_sigma) {
    array[2] int ends = support(log_mu, log_sigma, DOUBLE_POISSON());
    array[ends[2] - ends[1] + 1] int counts = linspaced_int_array(ends[2] - ends[1] + 1, ends[1], ends[2]);
    return dot_product(to_vector(counts), exp(double_poisson_log_pmf(counts, log_mu, log_sigma)));
  }

  /**
   * Log probability of one patient's counts by course type, given their total.
   *
   * @param expected The patient's expected events by course type, in any unit
   * @param unevenness No element for a multinomial. Otherwise a Dirichlet-multinomial
   *   with concentration 1 / unevenness^2, so that patients differ in their pattern.
   */
  real split_lpmf(array[] int y, row_vector expected, vector unevenness) {
    row_vector[size(y)] share = expected / sum(expected);
    // The cap keeps log gamma's rounding below 1e-8.
    real concentration = rows(unevenness) ? inv(square(unevenness[1]) + 1e-6) : 1;
    real log_p = lgamma(sum(y) + 1);
    for (k in 1:size(y)) {
      if (y[k] > 0) {
        log_p += (rows(unevenness) ? log_rising_factorial(concentration * share[k], y[k])
                                   : y[k] * log(share[k])) - lgamma(y[k] + 1);
      }
    }
    return rows(unevenness) ? log_p - log_rising_factorial(concentration, sum(y)) : log_p;
  }

  /** Relative rates, scaled to average 1 over the trial's own mix of exposure. */
  vector standardised(vector log_ratio, vector mix) {
    vector[rows(mix)] ratio = exp(log_ratio);
    return ratio / dot_product(mix, ratio);
  }
}
data {
  int<lower=1, upper=4> family;           // numbered by the functions above
  int<lower=1> A;                         // arms
  int<lower=1> K;                         // course types; 1 for none
  int<lower=1> C;                         // cells
  int<lower=1> R;                         // profiles, sorted by cell
  array[C] int<lower=1, upper=A> arm;
  matrix<lower=0>[C, K] exposure;         // of one patient
  array[C + 1] int<lower=1> first;        // each cell's first profile, and R + 1
  array[R, K] int<lower=0> events;
  vector[R] patients;                     // with each profile; any weight, unless new_patients
  int<lower=0, upper=1> dispersion_by_arm;
  vector<lower=0>[A] power;               // of each arm's negative binomial likelihood; 1 is plain
  int<lower=0> Q;                         // covariates
  matrix[C, Q] covariates;

  int<lower=0> P;                         // pieces of the baseline; 0 for a constant rate
  vector<lower=0>[P] width;
  matrix<lower=0>[A, P] piece_events;     // every piece has an event in some arm
  array[P ? C : 0] int<lower=1, upper=P> piece;  // in which a cell's exposure ends
  vector<lower=0>[P ? C : 0] time_in_piece;

  // An arm's prior density is rate^(shape - 1) exp(-prior_rate rate) / (1 + rate)^damping,
  // unless it is pooled: then it is a gamma whose two parameters the pooled arms share.
  vector<lower=0>[A] prior_shape;
  vector<lower=0>[A] prior_rate;
  vector<lower=0>[A] prior_damping;
  array[A] int<lower=0, upper=1> pooled;
  vector<lower=0>[2] hyper_shape;         // gamma priors of that shared shape and rate
  vector<lower=0>[2] hyper_rate;

  int<lower=0, upper=1> pointwise;        // generate log_lik
  int<lower=0> new_patients;              // if positive, generate y_rep and y_new (families 3, 4)
}
transformed data {
  int D = family == POISSON() ? 0 : dispersion_by_arm ? A : 1;
  array[R] int total;
  array[R] int cell;
  array[C] int slot;                      // which dispersion a cell uses
  vector[C] cell_events = zeros_vector(C);
  vector[C] cell_patients = zeros_vector(C);
  vector[A] arm_events = zeros_vector(A);
  vector[A] arm_exposure = zeros_vector(A);
  for (c in 1:C) {
    slot[c] = dispersion_by_arm ? arm[c] : 1;
    for (r in first[c]:(first[c + 1] - 1)) {
      cell[r] = c;
      total[r] = sum(events[r]);
      cell_events[c] += patients[r] * total[r];
      cell_patients[c] += patients[r];
    }
    arm_events[arm[c]] += cell_events[c];
    arm_exposure[arm[c]] += cell_patients[c] * sum(exposure[c]);
  }
  int replicates = new_patients ? to_int(sum(patients)) : 0;
  vector[K] mix = exposure' * cell_patients / sum(arm_exposure);
  vector[C] log_exposure = log(exposure * ones_vector(K));
  vector[A] crude = log((arm_events + 0.5) ./ arm_exposure);
  vector[C] cell_mix = cell_patients .* exp(log_exposure) / sum(arm_exposure);
  vector[P] piece_mix = time_by_piece(cell_patients, width, piece, time_in_piece) / sum(arm_exposure);
  vector[P] onsets = piece_events' * power;
  vector[P] crude_baseline = log(onsets ./ piece_mix);

  // Rough posterior standard deviations, without which a large trial's warm-up crawls.
  real per_patient = D ? inv(sum(cell_patients)) : 0;
  vector[A] rate_scale = sqrt(inv(arm_events + 1) + A * per_patient);
  real dispersion_scale = pow(sum(cell_patients), -0.25);  // wide, for counts near the Poisson
  real coefficient_scale = sqrt(inv(sum(arm_events) + 1) + per_patient);

  vector[C] powered_events = power[arm] .* cell_events;
  vector[C] powered_patients = power[arm] .* cell_patients;
  int largest = family == NEGATIVE_BINOMIAL() ? max(total) : 0;
  matrix[D, largest] patients_with = rep_matrix(0, D, largest);
  for (r in 1:R) {
    if (largest > 0 && total[r] > 0) {
      patients_with[slot[cell[r]], total[r]] += power[arm[cell[r]]] * patients[r];
    }
  }
}
parameters {
  vector<offset=crude, multiplier=rate_scale>[A] log_rate;
  vector<multiplier=dispersion_scale>[D] log_dispersion;  // sigma, or the COM-Poisson's nu
  vector[K - 1] log_type_ratio;           // against the first course type
  vector<lower=0>[K > 1 && D > 0] unevenness;
  vector<lower=0>[2 * max(pooled)] hyper; // shared shape and rate
  vector<multiplier=coefficient_scale>[Q] coefficient;
  vector<offset=crude_baseline, multiplier=inv_sqrt(onsets)>[P] log_baseline;  // up to a constant
}
model {
  for (a in 1:A) {
    if (pooled[a]) {
      target += gamma_lpdf(exp(log_rate[a]) | hyper[1], hyper[2]) + log_rate[a];
    } else {
      target += prior_shape[a] * log_rate[a] - prior_rate[a] * exp(log_rate[a])
                - prior_damping[a] * log1p_exp(log_rate[a]);
    }
  }
  hyper ~ gamma(head(hyper_shape, rows(hyper)), head(hyper_rate, rows(hyper)));
  if (family == NEGATIVE_BINOMIAL()) {
    target += sum(0.5 * log_dispersion - exp(0.5 * log_dispersion));  // sqrt(sigma) ~ Exponential(1)
  } else {
    log_dispersion ~ normal(0, 1.5);
  }
  log_type_ratio ~ normal(0, 2.5);
  unevenness ~ exponential(1);
  coefficient ~ normal(0, 2.5);

#include fragments/trial_rates_means.stan
  if (P) {
    // The pieces' shares of the events are Dirichlet(1 / P), worth one event in all.
    target += sum(log(baseline)) / P;
    // Nothing else depends on the constant in log_baseline, so any proper density will do for it.
    target += -0.5 * square(dot_product(onsets, log_baseline - crude_baseline)) / sum(onsets);
    // The onsets, given each patient's total.
    target += dot_product(onsets, log(baseline)) - dot_product(powered_events, log_weighted);
  }
  if (family == POISSON()) {
    target += dot_product(cell_events, log_mu) - dot_product(cell_patients, exp(log_mu));
  } else if (family == NEGATIVE_BINOMIAL()) {
    // nbi_log_pmf summed over patients, arranged so that a cell costs one logarithm.
    vector[D] sigma = exp(log_dispersion);
    target += dot_product(powered_events, log_mu)
              - dot_product(fma(powered_patients, inv(sigma)[slot], powered_events),
                            log1p_exp(log_mu + log_dispersion[slot]));
    for (d in 1:D) {
      for (y in 2:largest) {
        if (patients_with[d, y] != 0) {
          target += patients_with[d, y] * nbi_log_rising(y, sigma[d]);
        }
      }
    }
  } else {
    for (c in 1:C) {
      target += dot_product(patients[first[c]:(first[c + 1] - 1)],
                            total_log_pmf(total[first[c]:(first[c + 1] - 1)], log_mu[c],
                                          log_dispersion[slot[c]], family));
    }
  }
  for (r in 1:(K > 1 ? R : 0)) {
    target += patients[r] * split_lpmf(events[r] | exposure[cell[r]] .* by_type', unevenness);
  }
}
generated quantities {
  vector[A] rate = exp(log_rate);         // expected events per unit of exposure
  vector[pointwise ? R : 0] log_lik;      // of the counts of one patient with each profile
  array[replicates] int y_rep;            // the trial again, in order of cell
  array[A, new_patients] int y_new;       // further patients, with exposure 1
  {
#include fragments/trial_rates_means.stan
    vector[A] dispersion = D == A ? log_dispersion : rep_vector(sum(log_dispersion), A);
    if (family == DOUBLE_POISSON()) {
      vector[A] expected = zeros_vector(A);
      vector[A] weighted = zeros_vector(A);
      for (c in 1:C) {
        expected[arm[c]] += cell_patients[c] * double_poisson_mean(log_mu[c], dispersion[arm[c]]);
        weighted[arm[c]] += cell_patients[c] * exp(log_mu[c] - log_rate[arm[c]]);
      }
      rate = expected ./ weighted;
    }
    int done = 0;
    for (c in 1:C) {
      int start = first[c];
      int stop = first[c + 1] - 1;
      if (pointwise) {
        log_lik[start:stop] = total_log_pmf(total[start:stop], log_mu[c], dispersion[arm[c]], family);
        for (r in start:(K > 1 ? stop : 0)) {
          log_lik[r] += split_lpmf(events[r] | exposure[c] .* by_type', unevenness);
        }
      }
      if (new_patients) {
        int n = to_int(cell_patients[c]);
        y_rep[(done + 1):(done + n)] = totals_rng(n, log_mu[c], dispersion[arm[c]], family);
        done += n;
      }
    }
    for (a in 1:(new_patients ? A : 0)) {
      y_new[a] = totals_rng(new_patients, log_rate[a], dispersion[a], family);
    }
  }
}
