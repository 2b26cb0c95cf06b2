/**
 * Hazard ratios in subgroups, pooled partly, for several outcomes and arms at once.
 *
 * A family is one outcome in one arm against the control. Its subgroups' log hazard ratios
 * are normal about its mean. Each subgroup has its own risk sets, and so its own baseline.
 */
functions {
#include functions/normal_updates.stan
#include functions/risk_sets.stan
}
data {
  int<lower=1> J;                         // subgroups of all families
  int<lower=1> F;                         // families
  array[J] int<lower=1, upper=F> family;
  vector<lower=0>[J] treated;             // first events in the treated arm
  int<lower=1> R;                         // rows of first events; see risk_sets.stan
  array[J + 1] int<lower=1> first;
  array[R] int<lower=1, upper=J> comparison;
  vector<lower=0, upper=1>[R] share;
  vector<lower=0>[R] events;
  real<lower=0> mean_scale;               // of the normal prior on a family's mean
  real<lower=0> spread_scale;             // of the half-normal prior on its standard deviation
}
transformed data {
  array[2] vector[J] expansion = expand_partial_likelihood(1, treated, comparison, share, events);
  vector[J] weight = expansion[1];
  vector[J] slope = expansion[2];
}
parameters {
  vector<lower=0>[F] spread;
  vector[F] u;                            // standard coordinates of the means
  vector[J] v;                            // and of the subgroups' departures from them
}
transformed parameters {
  vector[F] mean_log_ratio;
  vector[J] departure;                    // in units of the spread
  vector[J] log_ratio;
  real log_jacobian;
  {
    // Placed as in normal_updates.stan, so that neither large nor small subgroups make a funnel.
    vector[J] unpooled = inv(1 + weight .* square(spread)[family]);
    vector[F] variance = inv(inv_square(mean_scale) + group_sums(weight .* unpooled, family, F));
    mean_log_ratio = variance .* group_sums(slope .* unpooled, family, F) + sqrt(variance) .* u;
    departure = unpooled .* spread[family] .* (slope - weight .* mean_log_ratio[family])
                + sqrt(unpooled) .* v;
    log_ratio = mean_log_ratio[family] + spread[family] .* departure;
    log_jacobian = 0.5 * (sum(log(variance)) + sum(log(unpooled)));
  }
}
model {
  spread ~ normal(0, spread_scale);
  target += normal_lupdf(mean_log_ratio | 0, mean_scale) + std_normal_lupdf(departure) + log_jacobian;
  target += sum(partial_log_likelihood(log_ratio, treated, first, comparison, share, events));
}
