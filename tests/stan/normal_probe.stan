// The smallest program that exercises the engine: known moments, a matrix, and generated quantities.
data {
  matrix[2, 3] location;
  real<lower=0> scale;
}
parameters {
  matrix[2, 3] z;
}
model {
  to_vector(z) ~ normal(to_vector(location), scale);
}
generated quantities {
  matrix[2, 3] doubled = 2 * z;
}
