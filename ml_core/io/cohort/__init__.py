"""A cohort as one table, with a row for each run."""
