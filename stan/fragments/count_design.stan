  // Rows with the same covariates form a pattern, and rows of a pattern with the same
  // count form a cell, which has a weight.
  int<lower=PO(), upper=YULE()> base;
  int<lower=PLAIN(), upper=INFLATED()> zero;
  int<lower=1, upper=4> P; // linear predictors

  int<lower=1> N; // patterns
  int<lower=0> C; // cells
  array[C > 0 ? N + 1 : 0] int<lower=1> first_cell; // of each pattern, then C + 1
  array[C] int<lower=0> y; // rising within a pattern
  vector<lower=0>[C] weight;

  array[P + 1] int<lower=1> first_column; // of each predictor in X, then one past the last
  array[first_column[P + 1] - 1] vector[N] X; // one vector a column
  array[size(X)] int<lower=1> column_coefficient;
  int<lower=0> R; // random intercept terms
  array[R] int<lower=1, upper=P> random_predictor;
  array[R, N] int<lower=1> random_coefficient;
  int<lower=0, upper=1> has_offset;
  array[has_offset * P] vector[N] offsets;
