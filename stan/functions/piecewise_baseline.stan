/** An intensity of events that is constant within consecutive pieces of time, the first starting at 0. */

/**
 * Integrate the intensity from 0 to each of some times, at a cost of pieces + times.
 *
 * @param intensity Within each piece
 * @param width Of each piece
 * @param piece The piece in which each time falls
 * @param time_in_piece How far into that piece it falls
 */
vector cumulative_baseline(vector intensity, data vector width, array[] int piece,
                           data vector time_in_piece) {
  vector[rows(width) + 1] at_start = cumulative_sum(append_row(0, intensity .* width));
  return at_start[piece] + intensity[piece] .* time_in_piece;
}

/**
 * Total time spent in each piece by people who are followed from 0.
 *
 * @param people How many are followed to each time; other arguments as in cumulative_baseline
 */
vector time_by_piece(vector people, vector width, array[] int piece, vector time_in_piece) {
  vector[rows(width)] leaving = zeros_vector(rows(width));
  vector[rows(width)] partial = zeros_vector(rows(width));
  for (i in 1:size(piece)) {
    leaving[piece[i]] += people[i];
    partial[piece[i]] += people[i] * time_in_piece[i];
  }
  return partial + width .* (sum(leaving) - cumulative_sum(leaving));
}
