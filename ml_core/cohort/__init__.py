"""Many subjects: studies, ratings and batches."""
