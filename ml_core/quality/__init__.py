"""Measures of whether a scan can be trusted, and the verdict drawn from them."""
