"""What a person touches: the window, the commands and the report."""
