"""The open study, and the run that is chosen in it."""
