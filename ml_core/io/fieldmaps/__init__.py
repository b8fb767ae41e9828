"""Field maps: finding the one for a run, and reading it."""
