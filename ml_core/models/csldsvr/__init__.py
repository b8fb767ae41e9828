"""Cost-sensitive support vector regression on label distributions, for autism subtypes."""
