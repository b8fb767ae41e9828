"""The docked side panels."""
