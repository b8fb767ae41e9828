"""What the window shows, as small typed objects with signals and no widgets."""
