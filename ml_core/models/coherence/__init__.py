"""How the default mode regions move with the rest of the brain, from the complex PFT."""
