  int<lower=1> K;                 // mixture components
  real<lower=0> stick_a;          // each break ~ Beta(stick_a, stick_b)
  real<lower=0> stick_b;
  real<lower=0> base_sd;          // base ~ N(0, base_sd)
  real<lower=0> spread_max;       // component means ~ N(base, spread); spread ~ U(0, spread_max)
  real<lower=0> precision_shape;  // component precisions ~ Gamma(precision_shape, rate)
  real<lower=0> rate_shape;       // rate ~ Gamma(rate_shape, rate_rate)
  real<lower=0> rate_rate;
