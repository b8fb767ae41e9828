"""The table of volumes, and their curves over age."""
