"""The atlas, regional series and their transforms."""
