"""Files to typed values, with findings."""
