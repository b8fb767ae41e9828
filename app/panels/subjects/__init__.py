"""A study's runs and their ratings."""
