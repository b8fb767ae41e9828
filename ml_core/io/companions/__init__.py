"""The files that belong with a scan, such as its confounds and the person's T1."""
