"""Review, Anatomy and Quality: which views and panels each shows, and how they are arranged."""
