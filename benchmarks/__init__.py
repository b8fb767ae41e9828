"""Speed and memory, each beside its peer. Run with `make bench`."""
