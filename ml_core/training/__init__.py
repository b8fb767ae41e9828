"""Training and evaluating any model on any cohort."""
