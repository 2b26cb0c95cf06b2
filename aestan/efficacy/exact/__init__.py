"""The exact posterior of one trial's efficacy, by quadrature, and its priors."""
