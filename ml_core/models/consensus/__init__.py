"""One answer from several models together."""
