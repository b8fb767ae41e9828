"""Susceptibility distortion: the field that causes it, and its correction."""
