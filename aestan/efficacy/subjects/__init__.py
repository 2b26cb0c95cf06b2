"""Efficacy from each subject's time to a case, as in ADTTE."""
