// The mixture of log reporting odds ratios, with every event's own parameters integrated out.
// Whole-vector operations let the optimiser keep values and gradients in flat arrays:
// stanc: --O1
functions {
#include functions/stick_breaking.stan
}
data {
  int<lower=0> J;            // events; 0 draws from the prior
  int<lower=2> G;            // grid nodes
  vector[G] node;            // grid_centre + sinh(t), t in steps of grid_step
  real grid_centre;
  real<lower=0> grid_step;
  matrix<lower=0>[J, G] W;   // each event's likelihood, integrated against each node's hat function
  vector<lower=0>[J] multiplicity;  // how many events each row stands for
  int<lower=1> F;            // bands of events, by how often they are reported; 1 gives all one mixture
  array[F + 1] int<lower=1, upper=J + 1> first;  // band f is rows first[f] to first[f + 1] - 1
  vector[F] frequency;       // each band's mean log number of reports, centred
  matrix[G, 2] tilt_shape;   // shapes that move the mixture's centre and its spread
  vector<lower=0>[G] node_width;
  real<lower=0> tilt_sd;
#include functions/mixture_prior_data.stan
}
transformed data {
  matrix[rows(stick_remainders(K)), K] members = stick_remainders(K);
  matrix[rows(members), rows(members)] breaks = stick_breaks(members);
  matrix[G, 3] basis = append_col(rep_vector(-0.5, G), append_col(node, -0.5 * square(node)));
  vector[F] in_band;
  for (f in 1:F) {
    in_band[f] = sum(multiplicity[first[f]:first[f + 1] - 1]);
  }
  row_vector[3] constant = [1, 0, 0];
  row_vector[3] linear = [0, 1, 0];
  row_vector[3] quadratic = [0, 0, 1];
}
parameters {
  simplex[K] weight;
  real bulk;  // where the heavy components lie, which the data fix far more tightly than the base
  vector[K] deviation;
  real<lower=0, upper=spread_max> spread;
  real packed_log_rate;
  vector[K] log_unit_precision;  // precision times rate
  vector[F > 1 ? 2 : 0] tilt;    // change in the log density, by shape, for each unit of frequency
}
transformed parameters {
  // Non-centred while the means are close together, centred once the data hold them apart.
  real unit = spread / hypot(1, spread);
  real base = bulk - unit * dot_product(square(weight), deviation) / dot_self(weight);
  vector[K] component_mean = base + unit * deviation;
  // The vague prior on the rate has a left tail hundreds of log units long; this packs it into a few.
  real log_rate = packed_log_rate - exp(-4 - packed_log_rate);
  // The grid cannot resolve a component narrower than its local spacing.
  vector[K] component_variance = exp(log_rate - log_unit_precision)
                                 + square(grid_step) * (1 + square(component_mean - grid_centre));
}
model {
  target += sticks_lpdf(weight | stick_a, stick_b, members, breaks);
  target += normal_lupdf(base | 0, base_sd);  // a shear of bulk, so no Jacobian
  target += normal_lupdf(deviation | 0, spread / unit);
  target += uniform_lupdf(spread | 0, spread_max);
  // Gamma priors on the log scale, with their Jacobians.
  target += precision_shape * sum(log_unit_precision) - sum(exp(log_unit_precision));
  target += rate_shape * log_rate - rate_rate * exp(log_rate) + log1p_exp(-4 - packed_log_rate);
  if (F > 1) {
    target += normal_lupdf(tilt | 0, tilt_sd);
  }
  if (J > 0) {
    vector[K] slope = component_mean ./ component_variance;
    matrix[K, 3] coefficients = (log(component_variance) + component_mean .* slope) * constant
                                + slope * linear + inv(component_variance) * quadratic;
    matrix[G, K] log_density = basis * coefficients';
    vector[G] density = exp(log_density) * weight + 1e-100;
    if (F == 1) {
      vector[J] marginal = W * density;
      target += dot_product(multiplicity, log(marginal));
    } else {
      vector[G] lean = tilt_shape * tilt;
      for (f in 1:F) {
        int from = first[f];
        int to = first[f + 1] - 1;
        if (to >= from) {
          vector[G] tilted = density .* exp(frequency[f] * lean);
          vector[to - from + 1] marginal = W[from:to] * tilted;
          target += dot_product(multiplicity[from:to], log(marginal))
                    - in_band[f] * log(dot_product(node_width, tilted));
        }
      }
    }
  }
}
