"""Brain measures from FreeSurfer, FastSurfer or a table."""
