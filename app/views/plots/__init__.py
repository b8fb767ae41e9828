"""Plots of a run against time, and of a study's measures."""
