"""Tables and matrices, however they were saved."""
