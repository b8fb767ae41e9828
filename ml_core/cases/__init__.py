"""Cases: a person's sources with all that the user decided about them, stored."""
