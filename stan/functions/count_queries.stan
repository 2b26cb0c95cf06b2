/**
 * What count_queries.stan derives from a family's log-pmf. base and zero are as
 * in count_families.stan, and eta holds one row's linear predictors.
 */

vector log_pmf_at(int base, int zero, array[] int y, row_vector eta) {
  int P = cols(eta);
  return count_log_pmf(base, zero, y, eta[1], eta[min(2, P)], eta[min(3, P)], eta[P]);
}

vector moments_at(int base, int zero, row_vector eta) {
  int P = cols(eta);
  return count_moments(base, zero, eta[1], eta[min(2, P)], eta[min(3, P)], eta[P]);
}

/** The mean, with predictor p moved by h. */
real mean_at(int base, int zero, row_vector eta, int p, real h) {
  int P = cols(eta);
  int second = min(2, P);
  int third = min(3, P);
  return count_mean(base, zero, eta[1] + h * (p == 1), eta[second] + h * (p == second),
                    eta[third] + h * (p == third), eta[P] + h * (p == P));
}

/** log P(Y = y) for y = 0 .. top. */
vector log_pmf_up_to(int base, int zero, int top, row_vector eta) {
  return log_pmf_at(base, zero, linspaced_int_array(top + 1, 0, top), eta);
}

/** No sum over counts goes further than this. */
int longest_table() {
  return 4194304;
}

/** The mean, then the gradient of its log in eta. */
row_vector mean_and_slopes(int base, int zero, row_vector eta) {
  row_vector[cols(eta) + 1] found;
  found[1] = mean_at(base, zero, eta, 0, 0);
  for (p in 1 : cols(eta)) {
    found[p + 1] = log(mean_at(base, zero, eta, p, 1e-4) / mean_at(base, zero, eta, p, -1e-4)) / 2e-4;
  }
  return found;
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
