"""From a file to results: the steps that the window and the commands share."""
