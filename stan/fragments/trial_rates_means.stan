// Part of trial_rates.stan: log_mu, the expected events of one patient in each cell.
vector[K] by_type = standardised(append_row(0, log_type_ratio), mix);
vector[P] baseline = standardised(log_baseline, piece_mix);
vector[C] log_weighted = P ? log(cumulative_baseline(baseline, width, piece, time_in_piece))
                         : K > 1 ? log(exposure * by_type) : log_exposure;
vector[C] log_mu = log_rate[arm] + log_weighted;
if (Q) {
  log_mu += log(standardised(covariates * coefficient, cell_mix));
}
