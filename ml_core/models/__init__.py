"""The model contract, the registry, and one folder a model."""
