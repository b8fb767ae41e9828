"""The confounds, T1 and morphometry that belong with a scan."""
