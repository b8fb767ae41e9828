"""Alzheimer severity from morphometry: rMTFL, PCA and a CNN."""
