/**
 * What generated quantities derive from a family's log-pmf. base and zero are as
 * in count_families.stan, and eta holds one row's linear predictors.
 */

vector log_pmf_at(int base, int zero, array[] int y, row_vector eta) {
  int P = cols(eta);
  return count_log_pmf(base, zero, y, eta[1], eta[min(2, P)], eta[P]);
}

vector moments_at(int base, int zero, row_vector eta) {
  int P = cols(eta);
  return count_moments(base, zero, eta[1], eta[min(2, P)], eta[P]);
}

/** log P(Y = y) for y = 0 .. top. */
vector log_pmf_up_to(int base, int zero, int top, row_vector eta) {
  return log_pmf_at(base, zero, linspaced_int_array(top + 1, 0, top), eta);
}

/** No sum over counts goes further than this. */
int longest_table() {
  return 4194304;
}

/** One pattern's log-likelihood with predictors p and q moved by h; 0 names neither. */
real moved_log_likelihood(int base, int zero, array[] int counts, data vector weight,
                          row_vector eta, int p, int q, real h) {
  int P = cols(eta);
  int second = min(2, P);
  return pattern_log_likelihood(base, zero, counts, weight, eta[1] + h * (p == 1 || q == 1),
                                eta[second] + h * (p == second || q == second),
                                eta[P] + h * (p == P || q == P));
}

/**
 * One pattern's log-likelihood, then its gradient in eta, then minus its Hessian.
 * Five-point differences leave errors near 1e-12 and 1e-6 in the last two.
 */
row_vector pattern_derivatives(int base, int zero, array[] int counts, data vector weight,
                               row_vector eta) {
  int P = cols(eta);
  real h = 0.002;
  real centre = moved_log_likelihood(base, zero, counts, weight, eta, 0, 0, 0);
  row_vector[1 + P + P * P] found;
  vector[P] bend;
  vector[4] change;
  found[1] = centre;
  for (p in 1 : P) {
    for (k in 1 : 4) {
      change[k] = moved_log_likelihood(base, zero, counts, weight, eta, p, 0, h * (k - 2 - (k <= 2)))
                  - centre;
    }
    bend[p] = change[2] + change[3];
    found[1 + p] = (change[1] - change[4] + 8 * (change[3] - change[2])) / (12 * h);
    found[1 + p * P + p] = (change[1] + change[4] - 16 * bend[p]) / (12 * square(h));
    for (q in 1 : (p - 1)) {
      real joint = moved_log_likelihood(base, zero, counts, weight, eta, p, q, h) - 2 * centre
                   + moved_log_likelihood(base, zero, counts, weight, eta, p, q, -h);
      found[1 + p * P + q] = (bend[p] + bend[q] - joint) / (2 * square(h));
      found[1 + q * P + p] = found[1 + p * P + q];
    }
  }
  return found;
}

/** The mean, then the gradient of its log in eta. */
row_vector mean_and_slopes(int base, int zero, row_vector eta) {
  row_vector[cols(eta) + 1] result;
  result[1] = moments_at(base, zero, eta)[1];
  for (p in 1 : cols(eta)) {
    row_vector[cols(eta)] h = 1e-4 * one_hot_row_vector(cols(eta), p);
    result[p + 1] = log(moments_at(base, zero, eta + h)[1] / moments_at(base, zero, eta - h)[1])
                    / 2e-4;
  }
  return result;
}

/** log P(Y > y) by direct summation, for tails too thin to get by subtraction. */
real log_thin_tail(int base, int zero, int y, row_vector eta) {
  int top = 2 * y + 32;
  while (1) {
    vector[top + 1] log_p = log_pmf_up_to(base, zero, top, eta);
    real log_tail = log_sum_exp(log_p[(y + 2) : ]);
    if (!(log_p[top + 1] + log(top) > log_tail - 20)) {
      return log_tail;
    } else if (top >= longest_table()) {
      return fmax(log_tail, log1m_exp(fmin(log_sum_exp(log_p[ : (y + 1)]), 0)));
    }
    top *= 2;
  }
  return not_a_number();
}

/** log P(Y < y), log P(Y = y) and log P(Y > y), one row for each of the rising counts y. */
matrix log_tails(int base, int zero, array[] int y, row_vector eta) {
  vector[max(y) + 1] log_p = log_pmf_up_to(base, zero, max(y), eta);
  matrix[size(y), 3] tails;
  real log_below = negative_infinity();
  int reached = 0;
  for (i in 1 : size(y)) {
    if (reached < y[i]) {
      log_below = log_sum_exp(log_below, log_sum_exp(log_p[(reached + 1) : y[i]]));
      reached = y[i];
    }
    real log_cdf = log_sum_exp(log_below, log_p[y[i] + 1]);
    tails[i] = [log_below, log_p[y[i] + 1],
                log_cdf < -1e-6 ? log1m_exp(log_cdf) : log_thin_tail(base, zero, y[i], eta)];
  }
  return tails;
}

/** The least y with P(Y <= y) >= level, for rising levels; infinite past the longest table. */
vector count_quantiles(int base, int zero, vector level, row_vector eta) {
  vector[rows(level)] found = rep_vector(positive_infinity(), rows(level));
  int i = 1;
  int top = 16;
  while (i <= rows(level) && top <= longest_table()) {
    vector[top + 1] log_p = log_pmf_up_to(base, zero, top, eta);
    vector[top + 1] cdf = cumulative_sum(exp(log_p));
    // Rounding may leave the whole sum just short of a level near 1.
    real total = cdf[top + 1] > 0.5 && log_p[top + 1] < -50 ? cdf[top + 1] : 1;
    for (k in 1 : (top + 1)) {
      while (i <= rows(level) && !is_inf(log_p[k]) && cdf[k] >= fmin(level[i] * (1 - 1e-13), total)) {
        found[i] = k - 1;
        i += 1;
      }
    }
    top *= 4;
  }
  return found;
}

/** P(Y = 0), ..., P(Y = top) and P(Y > top). */
vector topped_pmf(int base, int zero, int top, row_vector eta) {
  vector[top + 1] p = exp(log_pmf_up_to(base, zero, top, eta));
  return append_row(p, fdim(1, sum(p))) / fmax(1, sum(p));
}
