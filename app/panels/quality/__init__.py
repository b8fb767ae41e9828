"""Whether a run can be trusted, and the controls for checking it."""
