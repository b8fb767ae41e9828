"""The reference method of the field: tangent-space connectivity and a linear classifier."""
