"""What the linear models of connectivity share."""
