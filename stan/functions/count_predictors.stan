/** Linear predictors. fragments/count_design.stan describes the arguments. */

/** One row a pattern and one column a parameter, on the link scale. */
matrix linear_predictors(vector beta, data matrix design, array[] int first_column,
                         array[] int column_coefficient, array[] int random_predictor,
                         array[,] int random_coefficient, data array[] vector offsets) {
  int P = size(first_column) - 1;
  matrix[rows(design), P] eta;
  for (p in 1 : P) {
    int from = first_column[p];
    int to = first_column[p + 1] - 1;
    if (to < from) {
      eta[ : , p] = zeros_vector(rows(design));
    } else {
      eta[ : , p] = design[ : , from : to] * beta[column_coefficient[from : to]];
    }
    if (size(offsets) > 0) {
      eta[ : , p] += offsets[p];
    }
  }
  for (r in 1 : size(random_predictor)) {
    eta[ : , random_predictor[r]] += beta[random_coefficient[r]];
  }
  return eta;
}

/** The design as one matrix. It arrives as columns, which JSON holds more compactly. */
matrix as_matrix(int N, array[] vector columns) {
  matrix[N, size(columns)] design;
  for (k in 1 : size(columns)) {
    design[ : , k] = columns[k];
  }
  return design;
}
