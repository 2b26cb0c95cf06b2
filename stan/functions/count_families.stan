/**
 * Every count family: a base distribution and a treatment of zero.
 *
 * a, b and c are the base's linear predictors, in the order mu, sigma, nu; it ignores
 * any that it lacks. d is the log odds of zero's own probability, where there is one.
 */
#include functions/integer_floor.stan
#include functions/negative_binomial.stan
#include functions/poisson_inverse_gaussian.stan
#include functions/delaporte.stan
#include functions/sichel.stan
#include functions/double_poisson.stan
#include functions/com_poisson.stan
#include functions/logarithmic.stan
#include functions/zipf.stan
#include functions/generalised_poisson.stan
#include functions/beta_negative_binomial.stan

// Base distributions, under gamlss's names. Only as functions can constants reach Stan's functions.
int PO() { return 1; }
int NBI() { return 2; }
int PIG() { return 3; }
int DEL() { return 4; }
int SI() { return 5; }
int SICHEL() { return 6; }
int DPO() { return 7; }
int CMP() { return 8; }
int LG() { return 9; }
int ZIPF() { return 10; }
int GEOM() { return 11; }
int NBII() { return 12; }
int GPO() { return 13; }
int BNB() { return 14; }
int WARING() { return 15; }
int YULE() { return 16; }

// Treatments of zero. An adjusted family is a hurdle model.
int PLAIN() { return 1; }
int TRUNCATED() { return 2; }
int ADJUSTED() { return 3; }
int INFLATED() { return 4; }

/** Whether the positive counts are scaled by 1 / (1 - P(0)). */
int truncates(int zero) {
  return zero == TRUNCATED() || zero == ADJUSTED();
}

vector base_log_pmf(int base, array[] int y, real a, real b, real c) {
  if (base == PO()) {
    return to_vector(y) * a - exp(a) - lgamma(to_vector(y) + 1);
  } else if (base == NBI()) {
    return nbi_log_pmf(y, a, b);
  } else if (base == PIG()) {
    return pig_log_pmf(y, a, b);
  } else if (base == DEL()) {
    return delaporte_log_pmf(y, a, b, c);
  } else if (base == SI() || base == SICHEL()) {
    return si_log_pmf(y, base == SI() ? a : sichel_log_scale(a, b, c), b, c);
  } else if (base == DPO()) {
    return double_poisson_log_pmf(y, a, b);
  } else if (base == CMP()) {
    return com_poisson_log_pmf(y, a, b);
  } else if (base == LG()) {
    return logarithmic_log_pmf(y, a);
  } else if (base == ZIPF()) {
    return zipf_log_pmf(y, a);
  } else if (base == GEOM() || base == NBII()) {
    return nbi_log_pmf(y, a, base == GEOM() ? 0 : b - a);
  } else if (base == GPO()) {
    return gpo_log_pmf(y, a, b);
  } else if (base == BNB() || base == WARING() || base == YULE()) {
    return bnb_log_pmf(y, a, base == YULE() ? a : b, base == BNB() ? c : 0);
  }
  fatal_error("count_families: base ", base, " has no log-pmf");
}

/** First and last count in the normalising sum of DPO or CMP. */
array[] int base_window(int base, real a, real b) {
  return base == DPO() ? double_poisson_window(a, b) : com_poisson_window(a, b);
}

/** E[Y^k] for k = 1 .. 4 under the base distribution. */
vector base_moments(int base, real a, real b, real c) {
  if (base == DPO() || base == CMP()) {
    array[2] int window = base_window(base, a, b);
    int terms = window[2] - window[1] + 1;
    array[terms] int y = linspaced_int_array(terms, window[1], window[2]);
    vector[terms] part = exp(base_log_pmf(base, y, a, b, c));
    vector[4] moments;
    for (k in 1 : 4) {
      part .*= to_vector(y);
      moments[k] = sum(part);
    }
    return moments;
  } else if (base == ZIPF()) {
    return zipf_moments(a);
  } else if (base == GPO()) {
    return gpo_moments(a, b);
  }
  vector[4] factorial = zeros_vector(4);
  if (base == PO()) {
    factorial = exp([1, 2, 3, 4]' * a);
  } else if (base == NBI()) {
    factorial = nbi_factorial_moments(a, b);
  } else if (base == PIG()) {
    factorial = pig_factorial_moments(a, b);
  } else if (base == DEL()) {
    factorial = delaporte_factorial_moments(a, b, c);
  } else if (base == SI() || base == SICHEL()) {
    factorial = si_factorial_moments(base == SI() ? a : sichel_log_scale(a, b, c), b, c);
  } else if (base == LG()) {
    factorial = logarithmic_factorial_moments(a);
  } else if (base == GEOM() || base == NBII()) {
    factorial = nbi_factorial_moments(a, base == GEOM() ? 0 : b - a);
  } else if (base == BNB() || base == WARING() || base == YULE()) {
    factorial = bnb_factorial_moments(a, base == YULE() ? a : b, base == BNB() ? c : 0);
  } else {
    fatal_error("count_families: base ", base, " has no moments");
  }
  // Stirling numbers of the second kind turn factorial moments into raw ones.
  return [factorial[1], sum(factorial[1 : 2]), [1, 3, 1] * factorial[1 : 3],
          [1, 7, 6, 1] * factorial]';
}

/** Past this point 1 - P(0) underflows, and dividing by it would give noise. */
void require_mass_above_zero(real base_log_zero) {
  if (base_log_zero > -1e-290) {
    reject("count_families: the base distribution has no mass above zero");
  }
}

/** Log of the factor by which the treatment of zero scales the base's positive counts. */
real log_positive_factor(int zero, real base_log_zero, real d) {
  if (zero == PLAIN()) {
    return 0;
  } else if (zero == INFLATED()) {
    return log1m_inv_logit(d);
  }
  require_mass_above_zero(base_log_zero);
  return zero == TRUNCATED() ? -log1m_exp(base_log_zero)
         : log1m_inv_logit(d) - log1m_exp(base_log_zero);
}

/** log P(Y = y), from the base's log probability of y and log_positive_factor. */
real treat_zero(int zero, int y, real log_f, real log_factor, real d) {
  if (y > 0 || zero == PLAIN()) {
    return log_f + log_factor;
  } else if (zero == TRUNCATED()) {
    return negative_infinity();
  }
  return zero == ADJUSTED() ? log_inv_logit(d) : log_sum_exp(log_inv_logit(d), log_f + log_factor);
}

/** The counts at which the base is needed: a hurdle or a truncation puts a 0 in front. */
array[] int base_counts(int zero, array[] int y) {
  return truncates(zero) ? append_array({0}, y) : y;
}

/**
 * @param y Counts that share the predictors, in rising order
 * @return log P(Y = y) for each count, with all constants
 */
vector count_log_pmf(int base, int zero, array[] int y, real a, real b, real c, real d) {
  int extra = truncates(zero);
  vector[size(y) + extra] log_f = base_log_pmf(base, base_counts(zero, y), a, b, c);
  real log_factor = log_positive_factor(zero, log_f[1], d);
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    log_p[i] = treat_zero(zero, y[i], log_f[i + extra], log_factor, d);
  }
  return log_p;
}

/**
 * The weighted sum of count_log_pmf. It assigns no vector, since CmdStan builds
 * error messages at each such assignment, and they would double the run time.
 *
 * @param counts The result of base_counts
 * @param log_f The base's log probabilities of those
 */
real count_log_likelihood(int zero, array[] int counts, data vector weight, vector log_f, real d) {
  int extra = size(counts) - rows(weight);
  real log_factor = log_positive_factor(zero, log_f[1], d);
  real total = weight[1] * treat_zero(zero, counts[1 + extra], log_f[1 + extra], log_factor, d);
  for (i in (2 + extra) : size(counts)) {
    total = fma(weight[i - extra], treat_zero(zero, counts[i], log_f[i], log_factor, d), total);
  }
  return total;
}

/** The log-likelihood of one pattern's cells; counts is the result of base_counts. */
real pattern_log_likelihood(int base, int zero, array[] int counts, data vector weight, real a,
                            real b, real c, real d) {
  return count_log_likelihood(zero, counts, weight, base_log_pmf(base, counts, a, b, c), d);
}

/** The factor by which the treatment of zero scales the base's moments. */
real positive_factor(int base, int zero, real a, real b, real c, real d) {
  real log_zero = truncates(zero) ? base_log_pmf(base, {0}, a, b, c)[1] : 0;
  return exp(log_positive_factor(zero, log_zero, d));
}

/** E[Y^k] for k = 1 .. 4, then positive_factor. */
vector count_moments(int base, int zero, real a, real b, real c, real d) {
  return append_row(base_moments(base, a, b, c), 1) * positive_factor(base, zero, a, b, c, d);
}

/** The first of count_moments, at a fraction of the cost where the base's mean is mu. */
real count_mean(int base, int zero, real a, real b, real c, real d) {
  int mu_is_mean = base != SI() && base != DPO() && base != LG() && base != ZIPF();
  return (mu_is_mean ? exp(a) : base_moments(base, a, b, c)[1])
         * positive_factor(base, zero, a, b, c, d);
}
