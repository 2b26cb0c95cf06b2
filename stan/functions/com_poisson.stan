/**
 * Conway-Maxwell-Poisson with mean mu (Huang 2017): P(y) is proportional to
 * rate^y / (y!)^nu, and the rate is solved for. nu = 1 gives the Poisson,
 * smaller values overdispersion and larger values underdispersion.
 *
 * Include functions/integer_floor.stan before this file.
 */

/** Multipliers of (log rate, nu) in the log kernel, less those of the anchor. */
matrix com_poisson_basis(array[] int y, int anchor) {
  return append_col(to_vector(y) - anchor, lgamma(anchor + 1) - lgamma(to_vector(y) + 1));
}

/** Powers 0 to 3 of each count's distance from the anchor; all 0 at the anchor itself. */
matrix com_poisson_powers(array[] int y, int anchor) {
  matrix[4, size(y)] powers;
  for (i in 1 : size(y)) {
    real distance = y[i] - anchor;
    powers[1, i] = y[i] != anchor;
    powers[2, i] = distance;
    powers[3, i] = square(distance);
    powers[4, i] = distance * square(distance);
  }
  return powers;
}

/** A first log rate, exact at nu = 0 and 1 and as mu goes to 0 or infinity. */
real com_poisson_guess(real log_mu, real nu) {
  real mu = exp(log_mu);
  return log_mu + (nu - 1) * (log1p(mu) - nu * mu / (2 * (1 + mu) * (1 + nu * mu)));
}

/** First and last count whose probability is not lost in rounding. */
array[] int com_poisson_window(real log_mu, real log_nu) {
  real nu = exp(log_nu);
  real log_rate = com_poisson_guess(log_mu, nu);
  int anchor = integer_floor(exp(log_mu));
  array[2] int window;
  for (side in 1 : 2) {
    int reach = 4;
    int edge = anchor;
    while (side == 2 || edge > 0) {
      edge = side == 1 ? max(anchor - reach, 0) : anchor + reach;
      if ((edge - anchor) * log_rate + 38 < nu * (lgamma(edge + 1) - lgamma(anchor + 1))) {
        break;
      }
      if (reach > 200000) {
        reject("com_poisson: the normalising sum needs more than 200,000 terms");
      }
      reach += 2 + reach %/% 4;
    }
    window[side] = edge;
  }
  return window;
}

/**
 * @param y Counts that share the parameters
 * @param log_mu Log of the mean
 * @param log_nu Log of the decay; 0 gives the Poisson
 * @return log P(Y = y) for each count, with all constants
 */
vector com_poisson_log_pmf(array[] int y, real log_mu, real log_nu) {
  array[2] int window = com_poisson_window(log_mu, log_nu);
  int terms = window[2] - window[1] + 1;
  array[terms] int support = linspaced_int_array(terms, window[1], window[2]);
  int anchor = integer_floor(exp(log_mu));
  real nu = exp(log_nu);
  real log_rate = com_poisson_guess(log_mu, nu);
  real too_low = negative_infinity();
  real too_high = positive_infinity();
  for (iteration in 1 : 100) {
    vector[4] sums = com_poisson_powers(support, anchor)
                     * exp(com_poisson_basis(support, anchor) * [log_rate, nu]');
    vector[3] about = sums[2 : 4] / (1 + sums[1]);
    real centre = anchor + about[1];
    real spread = about[2] - square(about[1]);
    real skew = about[3] - about[1] * (3 * spread + square(about[1]));
    real move = (log_mu - log(centre)) * centre / spread;
    if (move > 0) {
      too_low = log_rate;
    } else {
      too_high = log_rate;
    }
    if (abs(move) < 0.5) {
      // A second-order step on the log of the mean: the error left is move^3.
      move -= (skew / spread - spread / centre) * square(move) / 2;
      if (square(move) * (1 + spread) < 1e-8) {
        real log_total = log1p(sums[1]) + move * (about[1] + move * (spread + move * skew / 3) / 2);
        return com_poisson_basis(y, anchor) * [log_rate + move, nu]' - log_total;
      }
    }
    log_rate += fmax(-2 - nu / 4, fmin(2 + nu / 4, move));
    if (!(log_rate > too_low && log_rate < too_high)) {
      log_rate = (too_low + too_high) / 2;
    }
  }
  reject("com_poisson: no rate gives the mean ", exp(log_mu), " at nu = ", nu);
}

/** log P(Y = y) for one count; see com_poisson_log_pmf. */
real com_poisson_lpmf(int y, real log_mu, real log_nu) {
  return com_poisson_log_pmf({y}, log_mu, log_nu)[1];
}
