"""One answer from the autism models together."""
