"""A mixture of convolutional experts on three views of the spectral peaks of a run."""
