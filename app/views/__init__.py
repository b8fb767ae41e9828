"""Slices and plots. Each draws state; none knows another."""
