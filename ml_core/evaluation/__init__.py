"""Splits, metrics, calibration and model cards."""
