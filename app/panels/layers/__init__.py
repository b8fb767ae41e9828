"""The list of layers, and how each is drawn."""
