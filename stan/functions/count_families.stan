/**
 * Every count family: a base distribution and a treatment of zero.
 *
 * base: 1 PO, 2 NBI, 3 PIG, 4 DEL, 5 SI, 6 SICHEL, 7 DPO, 8 CMP, 9 LG, 10 ZIPF
 * zero: 1 plain, 2 truncated, 3 adjusted (a hurdle), 4 inflated
 *
 * a, b and c are the first, second and last linear predictors. The last is the
 * log odds of zero's own probability, where the family has one.
 */

vector base_log_pmf(int base, array[] int y, real a, real b, real c) {
  if (base == 1) {
    return to_vector(y) * a - exp(a) - lgamma(to_vector(y) + 1);
  } else if (base == 2) {
    return nbi_log_pmf(y, a, b);
  } else if (base == 3) {
    return pig_log_pmf(y, a, b);
  } else if (base == 4) {
    return delaporte_log_pmf(y, a, b, c);
  } else if (base == 5 || base == 6) {
    return si_log_pmf(y, base == 5 ? a : sichel_log_scale(a, b, c), b, c);
  } else if (base == 7) {
    return double_poisson_log_pmf(y, a, b);
  } else if (base == 8) {
    return com_poisson_log_pmf(y, a, b);
  } else if (base == 9) {
    return logarithmic_log_pmf(y, a);
  }
  return zipf_log_pmf(y, a);
}

/** First and last count in the normalising sum of DPO or CMP. */
array[] int base_window(int base, real a, real b) {
  return base == 7 ? double_poisson_window(a, b) : com_poisson_window(a, b);
}

/** E[Y^k] for k = 1 .. 4 under the base distribution. */
vector base_moments(int base, real a, real b, real c) {
  if (base == 7 || base == 8) {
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
  } else if (base == 10) {
    return zipf_moments(a);
  }
  vector[4] factorial;
  if (base == 1) {
    factorial = exp([1, 2, 3, 4]' * a);
  } else if (base == 2) {
    factorial = nbi_factorial_moments(a, b);
  } else if (base == 3) {
    factorial = pig_factorial_moments(a, b);
  } else if (base == 4) {
    factorial = delaporte_factorial_moments(a, b, c);
  } else if (base == 5 || base == 6) {
    factorial = si_factorial_moments(base == 5 ? a : sichel_log_scale(a, b, c), b, c);
  } else {
    factorial = logarithmic_factorial_moments(a);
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
real log_positive_factor(int zero, real base_log_zero, real c) {
  if (zero == 1) {
    return 0;
  } else if (zero == 4) {
    return log1m_inv_logit(c);
  }
  require_mass_above_zero(base_log_zero);
  return zero == 2 ? -log1m_exp(base_log_zero) : log1m_inv_logit(c) - log1m_exp(base_log_zero);
}

/** log P(Y = y), from the base's log probability of y and log_positive_factor. */
real treat_zero(int zero, int y, real log_f, real log_factor, real c) {
  if (y > 0 || zero == 1) {
    return log_f + log_factor;
  } else if (zero == 2) {
    return negative_infinity();
  }
  return zero == 3 ? log_inv_logit(c) : log_sum_exp(log_inv_logit(c), log_f + log_factor);
}

/** The counts at which the base is needed: a hurdle or a truncation puts a 0 in front. */
array[] int base_counts(int zero, array[] int y) {
  return zero == 2 || zero == 3 ? append_array({0}, y) : y;
}

/**
 * @param y Counts that share the predictors, in rising order
 * @return log P(Y = y) for each count, with all constants
 */
vector count_log_pmf(int base, int zero, array[] int y, real a, real b, real c) {
  int extra = zero == 2 || zero == 3;
  vector[size(y) + extra] log_f = base_log_pmf(base, base_counts(zero, y), a, b, c);
  real log_factor = log_positive_factor(zero, log_f[1], c);
  vector[size(y)] log_p;
  for (i in 1 : size(y)) {
    log_p[i] = treat_zero(zero, y[i], log_f[i + extra], log_factor, c);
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
real count_log_likelihood(int zero, array[] int counts, data vector weight, vector log_f, real c) {
  int extra = size(counts) - rows(weight);
  real log_factor = log_positive_factor(zero, log_f[1], c);
  real total = weight[1] * treat_zero(zero, counts[1 + extra], log_f[1 + extra], log_factor, c);
  for (i in (2 + extra) : size(counts)) {
    total = fma(weight[i - extra], treat_zero(zero, counts[i], log_f[i], log_factor, c), total);
  }
  return total;
}

/** The log-likelihood of one pattern's cells; counts is the result of base_counts. */
real pattern_log_likelihood(int base, int zero, array[] int counts, data vector weight, real a,
                            real b, real c) {
  return count_log_likelihood(zero, counts, weight, base_log_pmf(base, counts, a, b, c), c);
}

/** The factor by which the treatment of zero scales the base's moments. */
real positive_factor(int base, int zero, real a, real b, real c) {
  real log_zero = zero == 2 || zero == 3 ? base_log_pmf(base, {0}, a, b, c)[1] : 0;
  return exp(log_positive_factor(zero, log_zero, c));
}

/** E[Y^k] for k = 1 .. 4, then positive_factor. */
vector count_moments(int base, int zero, real a, real b, real c) {
  return append_row(base_moments(base, a, b, c), 1) * positive_factor(base, zero, a, b, c);
}

/** The first of count_moments, at a fraction of the cost where the base's mean is mu. */
real count_mean(int base, int zero, real a, real b, real c) {
  int mu_is_mean = base <= 4 || base == 6 || base == 8;
  return (mu_is_mean ? exp(a) : base_moments(base, a, b, c)[1]) * positive_factor(base, zero, a, b, c);
}
