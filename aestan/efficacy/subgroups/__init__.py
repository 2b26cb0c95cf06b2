"""Efficacy in each row of a table of subgroups or strains."""
