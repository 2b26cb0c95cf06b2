// The posterior of ../efficacy.stan, written as in DeWitt (2022), "Pfizer BNT162b2 for Under 5s".
// Pairs are (vaccine, control).
functions {
  #include functions/efficacy_prior.stan
}
data {
  array[2] int<lower=1> subjects;
  array[2] int<lower=0> cases;
  int<lower=1> K;
  vector<lower=0>[K] prior_a;
  vector<lower=0>[K] prior_b;
  simplex[K] prior_weights;
  // 0: a flat prior on the pooled risk. 1: the paper's two flat risks.
  int<lower=0, upper=1> paper;
}
parameters {
  vector<lower=0, upper=1>[2] risk;
}
transformed parameters {
  real ve = 1 - risk[1] / risk[2];
  real theta = (1 - ve) / (2 - ve);
}
model {
  target += beta_mixture_lpdf(theta | prior_a, prior_b, prior_weights);
  if (!paper) {
    // The Jacobian from the two risks to theta and the pooled risk, which the paper leaves out.
    target += log(dot_product(to_vector(subjects), risk)) - 2 * log(sum(risk));
  }
  cases ~ binomial(subjects, risk);
}
