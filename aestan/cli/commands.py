"""The commands, and what each may write in its ``--out`` folder."""

_ALWAYS = "summary.csv report.html run.json"
# Known before the fit, so that a file of the user's which is in the way costs no wait.
_OWN = {
    "signals": "fit.nc attrition.csv cases.csv controls.csv enrichment.csv comparison.csv",
    "screen": "fit.nc products.csv attrition.csv summary.parquet",
    "monitor": "fit.nc queue.csv history.csv looks.csv attrition.csv summary.parquet",
    "review": "sensitivity.csv subgroups.csv in_common.csv onsets.csv trend.csv attrition.csv",
    "convert": None,
    "counts": "fit.nc terms.csv ratios.csv quartile_ratios.csv selection.csv merging.csv families.csv "
    "random_effects.csv merged_levels.csv",
    "efficacy": "fit.nc intervals.csv sensitivity.csv population.csv arms.csv left_out.csv "
    "cumulative_incidence.csv covariate_effects.csv waning.csv ve_by_group.csv group_differences.csv",
    "design": "operating.csv stopping.csv resized.csv",
    "safety": "fit.nc ratios.csv contrasts.csv new_patients.csv parameters.csv p_values.csv terms.csv "
    "overview.csv class_by_term.csv incidence.csv first_event.csv hazards.csv hazard_ratios.csv "
    "mean_cumulative.csv families.csv groups.csv subgroups.csv cumulative_incidence.csv "
    "incidence_differences.csv study_table.csv tables.rtf",
    "demo": "fit.nc attrition.csv cases.csv",
    "doctor": None,
}

RESULT_FILES = {
    command: () if own is None else (*_ALWAYS.split(), *own.split()) for command, own in _OWN.items()
}
