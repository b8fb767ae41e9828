"""Classification from the progressive Fourier transform of default mode signals."""
